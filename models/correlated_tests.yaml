title: Two tests that may err together
description: >
  The Strongyloides counts of two_tests, with a covariance between the tests among the infected and another
  among the healthy. Each is uniform from none to the most that the tests' accuracies allow.
source: >
  The fixed effects model of Dendukuri and Joseph (2001), Biometrics 57:158, with the counts and priors of
  Joseph, Gyorkos and Coupal (1995), Am J Epidemiol 141:263.
dims:
  outcome: [both, stool_only, serology_only, neither]
data:
  counts[outcome]: [38, 2, 87, 35]
  agreement[outcome]: [1, -1, -1, 1]
model: |
  prevalence ~ Beta(1, 1)
  se_stool ~ Beta(4.44, 13.31)
  sp_stool ~ Beta(71.25, 3.75)
  se_serology ~ Beta(21.96, 5.49)
  sp_serology ~ Beta(4.1, 1.76)
  cov_infected ~ Uniform(0, min(se_stool, se_serology) - se_stool * se_serology)
  cov_healthy ~ Uniform(0, min(sp_stool, sp_serology) - sp_stool * sp_serology)
  stool[outcome] = [1, 1, 0, 0]
  serology[outcome] = [1, 0, 1, 0]
  if_infected[outcome] = ((se_stool if stool else 1 - se_stool) * (se_serology if serology else 1 - se_serology)
                          + agreement * cov_infected)
  if_healthy[outcome] = ((1 - sp_stool if stool else sp_stool) * (1 - sp_serology if serology else sp_serology)
                         + agreement * cov_healthy)
  counts[outcome] ~ Multinomial(sum(counts, outcome), prevalence * if_infected + (1 - prevalence) * if_healthy)
ask:
  - P(prevalence > 0.5)

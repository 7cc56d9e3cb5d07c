title: Two tests and no gold standard
description: >
  Stool examination and serology for Strongyloides in 162 Cambodian refugees. Neither test is taken to be
  right; the priors hold what was known of each, and the tests err independently.
source: Counts and priors of Joseph, Gyorkos and Coupal (1995), Am J Epidemiol 141:263.
dims:
  outcome: [both, stool_only, serology_only, neither]
data:
  tested: 162
  counts[outcome]: [38, 2, 87, 35]
model: |
  prevalence ~ Beta(1, 1)
  se_stool ~ Beta(4.44, 13.31)
  sp_stool ~ Beta(71.25, 3.75)
  se_serology ~ Beta(21.96, 5.49)
  sp_serology ~ Beta(4.1, 1.76)
  if_infected[outcome] = [se_stool * se_serology, se_stool * (1 - se_serology),
                          (1 - se_stool) * se_serology, (1 - se_stool) * (1 - se_serology)]
  if_healthy[outcome] = [(1 - sp_stool) * (1 - sp_serology), (1 - sp_stool) * sp_serology,
                         sp_stool * (1 - sp_serology), sp_stool * sp_serology]
  counts[outcome] ~ Multinomial(tested, prevalence * if_infected + (1 - prevalence) * if_healthy)
ask:
  - P(prevalence > 0.5)

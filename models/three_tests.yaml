title: Three tests, one row for each animal
description: >
  No test is taken to be right, and some cultures were lost. The tests err independently, given an animal's
  status. The priors say that each test is better than a coin.
source: Simulated, with a prevalence of 0.3. The latent class model of Hui and Walter (1980), Biometrics 36:167.
dims:
  test: [culture, PCR, ELISA]
tables:
  animal: three_tests.csv
model: |
  prevalence ~ Beta(1, 1)
  sensitivity[test] ~ Beta(8, 2)
  specificity[test] ~ Beta(18, 2)
  infected[animal] ~ Bernoulli(prevalence)
  result[animal, test] = columns(test)
  result[animal, test] ~ Bernoulli(sensitivity if infected else 1 - specificity)

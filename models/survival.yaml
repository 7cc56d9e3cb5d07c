title: Survival in a trial with two arms
description: Patients who were alive when last seen are censored. All that is known is that they lived longer than their recorded time.
source: A Weibull accelerated failure time model. The table is simulated, with shape 1.4, baseline 2.3 and effect 0.6.
tables:
  patient: survival.csv
model: |
  shape ~ Gamma(3, 2)
  baseline ~ Normal(2, 1)
  effect ~ Normal(0, 1)
  months[patient] ~ Censored(Weibull(shape, exp(baseline + effect * treated)), right=not died)
  hazard_ratio = exp(-shape * effect)
ask:
  - P(hazard_ratio < 1)

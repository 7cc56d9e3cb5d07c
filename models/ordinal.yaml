title: Pain on a scale of three grades
description: The grades have an order but no distances. Treatment multiplies the odds of a worse grade by the same factor at each cutpoint.
source: A proportional odds model. The table is simulated, with cutpoints -1 and 0.5 and effect -1.
dims:
  grade: [mild, moderate, severe]
  cut: 1..2
tables:
  patient: ordinal.csv
model: |
  cutpoints[cut] ~ Ordered(Normal(0, 2))
  effect ~ Normal(0, 1)
  pain[patient] ~ OrderedLogistic(effect * treated, cutpoints, over=grade)
  odds_ratio = exp(effect)
ask:
  - P(odds_ratio < 1)

title: A line, and predictions from it
description: The yield of twelve plots against their fertiliser, and the yield to expect at two new doses.
source: Simulated, with a baseline of 2, a slope of 0.03 and a noise of 0.4.
dims:
  new_dose: [65, 150]
data:
  dose[plot]: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100, 110, 120]
  harvest[plot]: [2.0, 2.5, 3.0, 3.3, 3.7, 3.8, 4.1, 4.0, 5.1, 5.2, 5.2, 5.1]
model: |
  baseline ~ Normal(0, 10)
  slope ~ Normal(0, 1)
  noise ~ HalfNormal(1)
  harvest[plot] ~ Normal(baseline + slope * dose, noise)
  expected[new_dose] = baseline + slope * new_dose
  next_harvest[new_dose] ~ Normal(expected, noise)
ask:
  - P(next_harvest[150] > 6)

title: What does a positive test mean?
description: The test's accuracy is known, the disease is rare, and one person tests positive.
source: The base-rate problem; the figures are illustrative.
data: {prevalence: 0.01, sensitivity: 0.9, specificity: 0.95, positive: 1}
model: |
  ill ~ Bernoulli(prevalence)
  positive ~ Bernoulli(sensitivity if ill else 1 - specificity)
ask:
  - P(ill)

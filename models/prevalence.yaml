title: True prevalence from an imperfect test
description: >
  Antibodies to SARS-CoV-2 in Santa Clara County, April 2020. The test's sensitivity and specificity are
  learnt from samples of known status, and their uncertainty carries into the prevalence.
source: Counts of Bendavid et al. (2020), as analysed by Gelman and Carpenter (2020).
data:
  tested: 3330
  positive: 50
  known_positive: 122
  true_positive: 103
  known_negative: 401
  true_negative: 399
model: |
  prevalence ~ Beta(1, 1)
  sensitivity ~ Beta(1, 1)
  specificity ~ Beta(1, 1)
  true_positive ~ Binomial(known_positive, sensitivity)
  true_negative ~ Binomial(known_negative, specificity)
  positive ~ Binomial(tested, prevalence * sensitivity + (1 - prevalence) * (1 - specificity))
ask:
  - P(prevalence > 0.01)

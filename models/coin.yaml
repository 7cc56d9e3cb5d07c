title: Is this coin fair?
description: Seven heads in ten flips, with every bias equally likely beforehand.
source: The problem of Bayes (1763); the counts are illustrative.
data: {flips: 10, heads: 7}
model: |
  theta ~ Beta(1, 1)
  heads ~ Binomial(flips, theta)
  next_flip ~ Bernoulli(theta)      # no data of that name, so it is predicted
ask:
  - P(theta > 0.5)

title: A coin under a triangular prior
description: The prior peaks at a fair coin and falls to zero at both ends. It is not conjugate.
source: The triangular prior of Downey, Think Bayes; the counts are illustrative.
data: {flips: 10, heads: 7}
model: |
  theta ~ Triangular(lower=0, c=0.5, upper=1)
  heads ~ Binomial(flips, theta)
ask:
  - P(theta > 0.5)

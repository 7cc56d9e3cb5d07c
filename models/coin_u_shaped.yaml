title: A coin under a U-shaped prior
description: Beta(1/2, 1/2) expects a coin that mostly lands one way, without saying which.
source: Jeffreys' prior for a proportion; the counts are illustrative.
data: {flips: 10, heads: 7}
model: |
  theta ~ Beta(1/2, 1/2)
  heads ~ Binomial(flips, theta)
ask:
  - P(theta > 0.5)

title: How many red balls are in the urn?
description: Eight of twenty balls are drawn without replacement, and six are red.
source: The finite form of Laplace's rule of succession; the figures are illustrative.
data: {balls: 20, drawn: 8, red_drawn: 6}
model: |
  red ~ DiscreteUniform(0, balls)
  red_drawn ~ HyperGeometric(N=balls, k=red, n=drawn)
  next_is_red ~ Bernoulli((red - red_drawn) / (balls - drawn))
ask:
  - P(red > balls / 2)

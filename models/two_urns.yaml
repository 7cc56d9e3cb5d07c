title: Which urn gave four red balls in ten?
description: Urn A is one third red and urn B two thirds. One is picked at random, and drawn from with replacement.
source: A textbook exercise; the figures are illustrative.
dims:
  urn: [A, B]
data: {draws: 10, red: 4}
model: |
  red_share[urn] = [1/3, 2/3]
  picked ~ Categorical([1/2, 1/2], over=urn)
  red ~ Binomial(draws, red_share[picked])
ask:
  - P(picked == "A")

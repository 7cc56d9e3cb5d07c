title: A coin under a triangular prior on 100 points
description: The bias is one of 1/101, 2/101, ..., 100/101, so Bayes' rule is a table of 100 rows.
source: The classroom grid form of coin_triangular.yaml; the counts are illustrative.
dims:
  step: 1..100
data: {flips: 10, heads: 7}
model: |
  candidate[step] = step / 101
  point ~ Categorical(weights=min(candidate, 1 - candidate), over=step)
  theta = candidate[point]
  heads ~ Binomial(flips, theta)
ask:
  - P(theta > 0.5)

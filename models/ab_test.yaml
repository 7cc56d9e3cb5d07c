title: Does the new page convert better?
description: Two versions of a page, the chance that the new one is better, and what is lost by choosing it.
source: The counts are illustrative.
dims:
  page: [old, new]
data:
  visitors[page]: [1200, 1150]
  orders[page]: [54, 71]
model: |
  rate[page] ~ Beta(1, 1)
  orders[page] ~ Binomial(visitors, rate)
  gain = rate["new"] - rate["old"]
ask:
  - P(gain > 0)
  - E(max(-gain, 0))

title: Revenue per visitor
description: >
  Three variants of a shop, one row for each visitor. A variant earns by how many buy and by what they spend,
  so each has a rate and a typical order.
source: Simulated, with rates of 0.12, 0.16 and 0.13.
dims:
  challenger: [discount, bundle]
tables:
  visitor: revenue.csv
model: |
  rate[variant] ~ Beta(1, 1)
  log_typical[variant] ~ Normal(3.5, 1)
  spread ~ HalfNormal(0.5)
  bought[visitor] = revenue > 0
  bought[visitor] ~ Bernoulli(rate[variant])
  log_revenue[visitor] = log(revenue)
  log_revenue[visitor] ~ Normal(log_typical[variant], spread) where bought
  per_visitor[variant] = rate * exp(log_typical + spread ** 2 / 2)
  lift[challenger] = per_visitor[challenger] / per_visitor["control"] - 1
  is_best[variant] = per_visitor == max(per_visitor, variant)

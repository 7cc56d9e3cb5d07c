title: Sensitivity and specificity across eight studies
description: Each study has its own pair. The two are correlated, since a stricter threshold raises one and lowers the other.
source: The bivariate random-effects model with binomial counts. The table is simulated, with mean logits 1.5 and 2, sds 0.6 and 0.5, and correlation -0.6.
dims:
  rate: [se, sp]
  rate2: rate
tables:
  study: meta_analysis.csv
model: |
  mu[rate] ~ Normal(0, 2)
  spread[rate] ~ HalfNormal(1)
  corr[rate, rate2] ~ LKJCorr(2)
  logits[study, rate] ~ MvNormal(mu, cov=spread * spread[rate2] * corr)
  TP[study] ~ Binomial(TP + FN, logit_p=logits[study, "se"])
  TN[study] ~ Binomial(TN + FP, logit_p=logits[study, "sp"])
  typical[rate] = invlogit(mu)
  next_study[rate] ~ MvNormal(mu, cov=spread * spread[rate2] * corr)
ask:
  - P(corr["se", "sp"] < 0)
  - P(invlogit(next_study["se"]) > 0.7)

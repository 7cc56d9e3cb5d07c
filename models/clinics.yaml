title: Readmission rates in eight clinics
description: The clinics share a prior that is itself learnt, so small clinics are pulled towards the rest.
source: The hierarchical model of Gelman et al., Bayesian Data Analysis, chapter 5; the table is made up.
tables:
  row: clinics.csv
model: |
  typical ~ Beta(2, 8)
  strength ~ Gamma(2, 0.05)
  rate[clinic] ~ Beta(mu=typical, nu=strength)
  readmitted[row] ~ Binomial(patients, rate[clinic])
  new_clinic ~ Beta(mu=typical, nu=strength)
ask:
  - P(rate["Harbour"] > typical)

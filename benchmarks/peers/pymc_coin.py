"""The coin with PyMC's defaults and an ArviZ summary, as a user would write it."""

import arviz as az
import pymc as pm

with pm.Model():
    theta = pm.Beta("theta", 1, 1)
    pm.Binomial("heads", 10, theta, observed=7)
    idata = pm.sample(random_seed=1, progressbar=False)
print(az.summary(idata))

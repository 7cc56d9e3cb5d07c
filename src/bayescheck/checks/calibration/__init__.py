"""Simulation-based calibration.

Draw the unknowns from the prior and data from the model, then sample the posterior. If the sampler is right,
the true value is one more posterior draw, so its rank among the others is uniform (Talts et al. 2018,
arXiv:1804.06788). A sampler that ignores the data has uniform ranks too, except for a quantity that involves
the data, so the log likelihood is always ranked (Modrák et al. 2023, arXiv:2211.02383).
"""

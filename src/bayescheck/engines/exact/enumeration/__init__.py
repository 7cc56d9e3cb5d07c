"""Sum over the states of finite unknowns, by variable elimination."""

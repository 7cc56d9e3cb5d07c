"""Speed against JAGS and PyMC with nutpie. docs/benchmarks.md has the method and the figures."""

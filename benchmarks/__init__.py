"""Speed against JAGS and PyMC with nutpie. docs/how-it-works/benchmarks.md has the method and the figures."""

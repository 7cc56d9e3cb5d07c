"""Whether solutions of one model agree, and whether a sampler is calibrated."""

"""The proposals of the tuned sampler, one to a file. Each gives a new place and its log ratio."""

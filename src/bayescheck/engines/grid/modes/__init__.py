"""Find the modes of a density before it is integrated."""

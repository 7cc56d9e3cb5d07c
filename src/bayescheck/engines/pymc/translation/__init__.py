"""Expressions and distributions as PyTensor graphs."""

"""Exact marginals of predictions and derived variables, and exact answers to questions."""

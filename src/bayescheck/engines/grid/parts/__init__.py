"""Solve a model's independent parts one at a time."""

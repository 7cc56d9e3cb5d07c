"""Evaluation for figures, where an undefined value or a lost digit would change an answer."""

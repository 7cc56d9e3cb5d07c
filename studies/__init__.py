"""Measurements of the product, each with a command of its own."""

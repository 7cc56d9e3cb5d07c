"""Analyses made of many fits: updating, comparison, sweeps, simulation and batches."""

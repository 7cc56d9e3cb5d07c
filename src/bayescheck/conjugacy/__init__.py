"""Integrate conjugate unknowns out, given the others. The exact and grid engines share it."""

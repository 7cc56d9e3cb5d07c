"""The PyMC engine's own search for modes."""

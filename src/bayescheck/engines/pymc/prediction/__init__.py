"""Draw predictions and compute derived variables with PyMC."""

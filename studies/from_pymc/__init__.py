"""How much of what people write in PyMC and Bambi `from_pymc` reads, and whether it reads it rightly."""

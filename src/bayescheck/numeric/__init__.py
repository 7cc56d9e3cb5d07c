"""The model as NumPy arithmetic. Arrays have one axis for each dim, then one for the batch of states."""

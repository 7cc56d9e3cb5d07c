"""Sum finite unknowns out of the PyTensor graph."""

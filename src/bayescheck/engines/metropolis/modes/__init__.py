"""Search for modes that walkers from the prior would miss, and jump between them."""

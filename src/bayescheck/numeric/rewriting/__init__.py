"""Equal expressions that cost less to evaluate, or keep more digits."""

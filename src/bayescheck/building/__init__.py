"""Make a valid `Model` from statements, whatever they were read from."""

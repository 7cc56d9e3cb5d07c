"""Read marginals and answers off a finished quadrature."""

"""From syntax trees to expressions and distributions, with every name, dim and label resolved."""

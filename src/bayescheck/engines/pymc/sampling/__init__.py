"""Run Markov chains on the translated density until they pass their diagnostics."""

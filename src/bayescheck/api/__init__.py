"""The public functions, which `bayescheck` exports."""

"""The statistics of a check: the probabilities of events under two solutions, and their errors."""

"""Read a `pm.Model` into a `Model`, and prove the reading against the original's own log density.

`source` copies the graph, `tensors` and `distributions` read it, `statements` hands it to the builder,
`proof` tests it, and `importing` repeats that until every term has passed. PyMC is imported on first use.
"""

"""Say where a faulty value was written, in the terms of whatever the model was read from."""

import numpy as np

from bayescheck.errors import Place
from bayescheck.graph import Array, Dim, Dims


class Locator:
    """Names a cell by its labels. A frontend that reads files subclasses it, to name lines and rows."""

    def label(self, dim: Dim, position: int) -> str:
        """A place along a dim, as the user would look for it."""
        return f"{dim.name} {dim.labels[position]}"

    def entry(self, name: str, dims: Dims) -> Place | None:
        """Where the data of this name was given."""
        return None

    def row(self, name: str, dims: Dims, cell: int) -> Place | None:
        """The row that holds one cell of that data, if it is a table's column."""
        return None

    def cell(self, dims: Dims, is_bad: Array) -> str:
        """The first bad cell, to follow a value in a message."""
        position = np.unravel_index(np.argmax(is_bad), is_bad.shape)
        labels = [self.label(dim, int(index)) for dim, index in zip(dims, position, strict=True)]
        return f" (at {', '.join(labels)})" if labels else ""

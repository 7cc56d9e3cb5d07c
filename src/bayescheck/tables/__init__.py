"""Tables: the columns that a model names, from a file or a DataFrame."""

from bayescheck.tables.reading import Table, read_table, table_from_frame
from bayescheck.tables.request import Request

__all__ = ["Request", "Table", "read_table", "table_from_frame"]

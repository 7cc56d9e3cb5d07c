"""The sizes past which input is refused. language.md and tables.md in docs/reference list them."""

SPEC_BYTES = 1_000_000
YAML_DEPTH = 20
INLINE_CELLS = 500_000
STATEMENTS = 5_000
EXPRESSION_DEPTH = 200
RANGE_LABELS = 10_000_000
ARRAY_CELLS = 20_000_000
MODEL_CELLS = 200_000_000
DIMS_PER_ARRAY = 16
WHOLE_NUMBER = 2**53
TABLE_BYTES = 500_000_000
TABLE_ROWS = 10_000_000
TABLE_COLUMNS = 16_384
TABLE_CELLS = 100_000_000
TITLE_ROWS = 100
STEPS = 100_000
"""Of a series that reads its own past."""
MATRIX_ROWS = 200
"""Of a covariance matrix."""
CORRELATION_ROWS = 30
"""Of an LKJCorr, each of whose pairs is an unknown."""

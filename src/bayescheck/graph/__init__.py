"""Immutable expression graphs whose axes are named dims, and one declaration for each op."""

from bayescheck.graph.declarations import Operand, Smoothness
from bayescheck.graph.dims import (
    Array,
    Dim,
    Dims,
    Kernel,
    aligner,
    cell_count,
    flattened,
    merged_dims,
    numbered,
    shape_of,
    slices,
)
from bayescheck.graph.nodes import (
    Along,
    Apply,
    Constant,
    Expression,
    Variable,
    apply,
    as_expression,
    expand,
    is_number,
    operands_of,
    sum_along,
)
from bayescheck.graph.ops import along_a_dim, probabilities
from bayescheck.graph.ops.elementwise import (
    COMPARISONS,
    CONDITIONS,
    INEQUALITIES,
    barrier,
    impossible_as_minus_infinity,
    times,
    where,
)
from bayescheck.graph.ranges import TRUTH_VALUES, Range
from bayescheck.graph.selection import Select, Stack, sum_by, sum_into
from bayescheck.graph.traversal import (
    dependence_on,
    fold,
    range_of,
    rebuilt,
    substitute,
    variables_in,
    walk,
    widest,
)

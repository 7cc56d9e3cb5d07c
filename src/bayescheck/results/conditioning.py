"""Say when a matrix is so near to singular that rounding, not the model, shapes the posterior.

Every engine takes a matrix that it cannot factorise for impossible, so they would all be wrong alike.
"""

from collections.abc import Iterator

import numpy as np

from bayescheck.distributions.constraints import SINGULAR_HINT
from bayescheck.graph import Variable, aligner, cell_count, variables_in, walk
from bayescheck.graph.linear_algebra import least_eigenvalues
from bayescheck.graph.matrices import Cholesky
from bayescheck.model import Model
from bayescheck.numeric.evaluate import evaluate
from bayescheck.results.draws import Draws

_LEAST_EIGENVALUE = 100 * np.finfo(float).eps
"""For each row. At this, rounding moves the log density by about a hundredth."""
_CELLS, _FEWEST_DRAWS, _MOST_DRAWS = 2_000_000, 100, 4_000
_TOLERATED_SHARE = 1e-3


@np.errstate(all="ignore")
def singular_matrices(model: Model, draws: Draws) -> Iterator[str]:
    """A problem for each statement whose density rests on one."""
    for variable in (*model.unknowns, *model.observed):
        distribution = variable.distribution
        density = [distribution.logp(variable.node)] if len(distribution.own_dims) == 2 else []
        for node in walk([*density, *distribution.expressions]):
            # A correlation matrix that is itself an unknown is made from its factor.
            if not isinstance(node, Cholesky) or isinstance(node.matrix, Variable):
                continue
            count = min(np.clip(_CELLS // cell_count(node.dims), _FEWEST_DRAWS, _MOST_DRAWS), draws.count)
            picks = np.arange(count) * draws.count // count
            values = {name: draws.values[name][..., picks].astype(float) for name in variables_in(node)}
            least = least_eigenvalues(aligner(node.matrix.dims, node.dims)(evaluate(node.matrix, values)))
            is_lost = (least < _LEAST_EIGENVALUE * len(node.rows)).reshape(-1, least.shape[-1]).any(axis=0)
            if is_lost.mean() > _TOLERATED_SHARE:
                yield (
                    f"The matrix in `{variable.text}` is singular to within rounding in "
                    f"{100 * is_lost.mean():.3g}% of the draws. {SINGULAR_HINT}"
                )
                break

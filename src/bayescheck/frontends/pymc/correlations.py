"""PyMC's LKJ variables are Cholesky factors. We take each as a correlation matrix and its sds."""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.multivariate import _LKJCholeskyCovRV

from bayescheck.distributions import Distribution
from bayescheck.frontends.pymc.axes import Laid, axes_of
from bayescheck.frontends.pymc.distributions import distribution_of, member
from bayescheck.frontends.pymc.interpreter import Tensor, Unreadable
from bayescheck.frontends.pymc.source import Term, kind_of
from bayescheck.frontends.pymc.tensors import Reader
from bayescheck.graph import Constant, Dims, Select, Variable
from bayescheck.graph.matrices import cholesky

FACTORS = _LKJCholeskyCovRV | pm.LKJCorr.rv_type


@dataclass(frozen=True)
class Part:
    distribution: Distribution
    dims: Dims
    value: Tensor
    """In terms of PyMC's variable."""


class Factor:
    """A Cholesky factor in its `parts`, by the suffixes that PyMC gives them."""

    def __init__(self, reader: Reader, term: Term, dims: Dims) -> None:
        assert term.draw is not None
        node, layout, self._dims = term.draw.owner, reader.layout, dims
        self._is_packed = isinstance(node.op, _LKJCholeskyCovRV)
        size, eta, *sds = node.inputs[1:] if self._is_packed else node.inputs[2:]
        size = int(reader.trace(size).item())
        if (
            term.transformed is None
            or not kind_of(term.transformed.transform).startswith("cholesky")
            or size < 2
        ):
            raise Unreadable("its transform is not the usual one")
        rows = layout.bare(size, f"{term.name}_stds_dim_0") if self._is_packed else dims[-2]
        self._sides = rows, layout.apart(rows, [*dims[:-2], rows])
        factor, rank, self.parts = term.value, np.arange(size), {}
        self.density = term.density
        """PyMC's log density of the parts together."""
        if self._is_packed:
            factor = pt.zeros((size, size))[np.tril_indices(size)].set(term.value)
            lengths = pt.sqrt((factor**2).sum(-1))
            factor /= lengths[:, None]
            self.parts["stds"] = Part(distribution_of(reader, sds[0], (rows,)), (rows,), lengths)
            if self.parts["stds"].distribution.range().lower < 0 or self.parts["stds"].distribution.dim:
                raise Unreadable("its sds are not independent and positive")
            self.density += (rank * pt.log(lengths) - pt.log(pt.diagonal(factor))).sum()
        self.density -= (rank[::-1] * pt.log(pt.diagonal(factor, axis1=-2, axis2=-1))).sum(-1)
        matrix = pt.switch(np.eye(size), 1.0, pt.clip(factor @ factor.mT, -1, 1))
        prior = member("LKJCorr", {"eta": reader(eta).expression}, *self._sides)
        self.parts["corr"] = Part(prior, (*dims[:-2], *self._sides), matrix)

    def joined(self, nodes: dict[str, Variable]) -> Laid:
        """PyMC's variable, from ours for the parts."""
        factor = cholesky(nodes["corr"], *self._sides)
        if not self._is_packed:
            return Laid(factor, axes_of(nodes["corr"].dims))
        cells = zip(self._sides, np.tril_indices(len(self._sides[0])), strict=True)
        keys = [Constant(dim.values[at], self._dims) for dim, at in cells]
        return Laid(Select(nodes["stds"] * factor, self._sides, keys), self._dims)

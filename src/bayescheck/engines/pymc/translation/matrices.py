"""Matrices in PyTensor, and the ways in which PyMC's families of them differ from a spec's."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescheck.errors import NotApplicable
from bayescheck.graph import Expression

type Tensor = Any


def of_matrix(node: Expression, matrix: Tensor) -> Tensor:
    """A function of the matrices along the last two axes."""
    match node.op:
        case "cholesky":
            return pt.linalg.cholesky(matrix)
        case "gram":
            return matrix @ matrix.mT
        case "definiteness":
            return pt.diagonal(pt.linalg.cholesky(matrix), axis1=-2, axis2=-1).min(-1)
    raise NotApplicable(f"the PyMC engine has no translation of `{node.op}`.")


def correlations(factor: Tensor, size: int) -> Tensor:
    """The matrix of a Cholesky factor, which is what `pm.LKJCorr` gives, with exactly 1 on its diagonal."""
    below = np.tri(size, k=-1) * (factor[..., None, :] * factor[..., None, :, :]).sum(-1)
    return below + below.mT + np.eye(size)


def log_volume(factor: Tensor, size: int) -> Tensor:
    """The log Jacobian from the cells of a factor below its diagonal to those of its matrix."""
    return (np.arange(size)[::-1] * pt.log(pt.diagonal(factor, axis1=-2, axis2=-1))).sum(-1)


def draw_normal(mu: Tensor, cov: Tensor, size: list[Tensor]) -> Tensor:
    """A draw that needs no density, so that the covariance may be singular. NaN if it is not even that."""
    sds = pt.sqrt(pt.diagonal(cov, axis1=-2, axis2=-1))
    sds = pt.switch(pt.eq(sds, 0), 1, sds)
    variances, axes = pt.linalg.eigh(cov / sds[..., None] / sds[..., None, :])
    roots = pt.sqrt(pt.switch(pt.gt(variances, -1e-9), pt.maximum(variances, 0), np.nan))
    scores = roots * pm.Normal.dist(size=[*size, cov.shape[-1]])
    return mu + sds * (axes @ scores[..., None])[..., 0]


def given_known(free: Tensor, cov: Tensor, known: Tensor, value: Tensor) -> Tensor:
    """A draw of a whole MvNormal vector, moved to one that is conditional on the known cells."""
    among_known = pt.switch(known[..., None] * known[..., None, :], cov, pt.eye(cov.shape[-1]))
    # PyTensor inverts a whole batch in one call, and would solve for one draw at a time.
    weights = pt.linalg.inv(among_known) @ (known * (value - free))[..., None]
    return pt.switch(known, value, free + (cov @ weights)[..., 0])

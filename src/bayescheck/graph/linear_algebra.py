"""Kernels for many matrices at once, each array shaped (rows, columns, ..., batch).

A matrix that cannot be factorised gives NaN, and leaves the others as they are. Small ones are worked a row
at a time along the whole batch; large ones go to LAPACK one by one.
"""

import numpy as np

from bayescheck.graph.dims import Array

LARGEST_BY_ROWS = 24
ROUNDING = 1e-9
"""How far below zero rounding may take an eigenvalue of a matrix with ones on its diagonal."""


def factorise(matrix: Array) -> Array:
    """The Cholesky factor, from the lower triangle."""
    size = len(matrix)
    if size > LARGEST_BY_ROWS:
        from scipy.linalg import get_lapack_funcs

        stack = np.moveaxis(matrix, (0, 1), (-2, -1)).copy()
        potrf = get_lapack_funcs("potrf", [stack])
        for each in stack.reshape(-1, size, size):
            if potrf(each.T, overwrite_a=True)[1]:
                each[...] = np.nan
        return np.moveaxis(stack, (-2, -1), (0, 1))
    factor = np.zeros(matrix.shape, matrix.dtype)
    for at in range(size):
        column = matrix[at:, at] - np.einsum("ij...,j...->i...", factor[at:, :at], factor[at, :at])
        np.divide(column, np.sqrt(column[0]), out=factor[at:, at])
    return factor


def solve_triangular(factor: Array, vectors: Array, *, transposed: bool) -> Array:
    """The solutions under a lower triangle or its transpose. The vectors lie along their first axis."""
    size, batch = len(factor), factor.shape[-1]
    shape = (size, *np.broadcast_shapes(factor.shape[2:], vectors.shape[1:]))
    solved = np.empty(shape, np.result_type(factor, vectors))
    if size > LARGEST_BY_ROWS and factor.size == size * size * batch:
        from scipy.linalg import get_blas_funcs

        trsm, stack = get_blas_funcs("trsm", [solved]), factor.reshape(size, size, batch)
        given = np.broadcast_to(vectors, shape).reshape(size, -1, batch)
        for at, into in enumerate(np.moveaxis(solved.reshape(given.shape), -1, 0)):
            into[...] = trsm(1, stack[..., at].T, given[..., at], trans_a=not transposed)
        return solved
    x = solved
    if transposed:
        factor, vectors, x = factor.swapaxes(0, 1)[::-1, ::-1], vectors[::-1], solved[::-1]
    for at in range(size):
        rest = vectors[at] - np.einsum("j...,j...->...", factor[at, :at], x[:at]) if at else vectors[at]
        np.divide(rest, factor[at, at], out=x[at])
    return solved


def multiply(left: Array, right: Array) -> Array:
    """The products of matrices shaped (rows, columns, others, batch)."""
    if min(*left.shape[:2], right.shape[1]) < 8 and left.shape[-1] > 1:
        return np.einsum("ij...,jk...->ik...", left, right)
    if left.shape[-1] == 1:
        others, columns = right.shape[2], right.shape[1]
        wide = left[..., 0].transpose(2, 0, 1) @ right.transpose(2, 0, 1, 3).reshape(others, len(right), -1)
        return wide.reshape(others, len(left), columns, -1).transpose(1, 2, 0, 3)
    first, second = (np.ascontiguousarray(x.transpose(2, 3, 0, 1)) for x in (left, right))
    return (first @ second).transpose(2, 3, 0, 1)


def standardised(matrix: Array) -> tuple[Array, Array]:
    """Each row's scale, and the matrix divided by those of its row and its column."""
    scales = np.sqrt(np.abs(np.einsum("ii...->i...", matrix)))
    scales = np.where(scales > 0, scales, 1)
    return scales, matrix / scales / scales[:, None]


def least_eigenvalues(matrix: Array) -> Array:
    """Those of the standardised matrices, which say how near each is to singular whatever its units."""
    stack = np.moveaxis(standardised(matrix)[1], (0, 1), (-2, -1))
    is_finite = np.isfinite(stack).all(axis=(-2, -1))
    return np.where(
        is_finite, np.linalg.eigvalsh(np.where(is_finite[..., None, None], stack, 0))[..., 0], np.nan
    )


def definiteness(matrix: Array) -> Array:
    """Above zero if positive definite, zero if singular to within rounding, and otherwise below."""
    pivots = np.square(np.einsum("ii...->i...", factorise(standardised(matrix)[1]))).min(axis=0)
    if (failed := np.isnan(pivots)).any():
        least = least_eigenvalues(matrix[:, :, failed])
        pivots[failed] = np.where(least > -ROUNDING, 0, least)
    return pivots


def square_root(matrix: Array) -> Array:
    """A matrix that gives this one when multiplied by its transpose, even if this one is singular."""
    root = factorise(matrix)
    if (failed := np.isnan(root[-1, -1]) & np.isfinite(matrix).all(axis=(0, 1))).any():
        scales, standard = standardised(matrix[:, :, failed])
        variances, axes = np.linalg.eigh(np.moveaxis(standard, -1, 0))
        root[:, :, failed] = scales[:, None] * np.moveaxis(axes, 0, -1) * np.sqrt(np.maximum(variances.T, 0))
    return root

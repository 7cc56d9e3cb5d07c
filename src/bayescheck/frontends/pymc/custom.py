"""Read a `CustomDist` as one distribution, whose parameters may read the variable's own past."""

from dataclasses import replace

import numpy as np
from pymc.distributions.custom import CustomSymbolicDistRV
from pytensor.scan.op import Scan

from bayescheck.distributions import Distribution
from bayescheck.frontends.pymc.axes import Axes, Laid, as_tensor, axes_of, onto
from bayescheck.frontends.pymc.distributions import distribution_of, unwrapped
from bayescheck.frontends.pymc.interpreter import Interpreter, Unreadable, expansion
from bayescheck.frontends.pymc.lags import Lags
from bayescheck.frontends.pymc.pieces import Piece, drawn_piece
from bayescheck.frontends.pymc.scans import Step
from bayescheck.frontends.pymc.source import Term
from bayescheck.frontends.pymc.tensors import Reader
from bayescheck.graph import Array, Dim, Dims, Variable, variables_in


def custom_distribution(reader: Reader, term: Term, dims: Dims) -> Distribution | None:
    """None if the term is no `CustomDist`, or is one that has no pieces."""
    draw, pieces = unwrapped(term.draw)[0], list(term.pieces)
    if isinstance(draw.owner.op, CustomSymbolicDistRV) and draw.owner.op.inline_logprob:
        pieces = [drawn_piece(unwrapped((expansion(draw.owner) or [])[draw.index])[0], term.value)]
    if not pieces:
        return None
    is_whole, before = not term.value.dtype.startswith("float"), dict(reader.readings)
    found = _joined(reader, term, Variable(term.name, dims, integer=is_whole), pieces)
    if term.kind == "free" and found.support.discrete != is_whole:
        raise Unreadable(f"its dtype is {term.value.dtype}, which does not suit a {found.family.name}")
    if term.name not in variables_in(*found.expressions):
        return found
    # Once more, now that the range of its past is known.
    (lower, upper, integer), reader.readings = found.range(), before
    return _joined(reader, term, Variable(term.name, dims, (lower, upper), integer), pieces)


def _joined(reader: Reader, term: Term, x: Variable, pieces: list[Piece]) -> Distribution:
    axes, shape = axes_of(x.dims), reader.shape(term.value)
    reader.define(term.value, as_tensor(x, x.dims))
    numbers = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    cells = [Interpreter({term.value: numbers})(piece.cells).astype(int) for piece in pieces]
    if not np.array_equal(np.sort(np.concatenate([own.ravel() for own in cells])), numbers.ravel()):
        raise Unreadable("its pieces do not give each cell one distribution")
    if np.array_equal(cells[0], numbers) and not isinstance(pieces[0].draw.owner.op, Scan):
        whole = distribution_of(reader, pieces[0].draw, axes)
        if x.name not in variables_in(*whole.expressions):
            return whole
    cause = Unreadable("the labels of its steps are not consecutive")
    for axis, time in enumerate(axes):
        if time is not None and time.is_consecutive:
            lags, steps = Lags(x, time), [np.unravel_index(own, shape)[axis] for own in cells]
            try:
                parts = [_part(reader, lags, axes, *pair) for pair in zip(pieces, steps, strict=True)]
                return _by_step(lags, parts)
            except Unreadable as error:
                cause = error
    raise cause


def _part(reader: Reader, lags: Lags, axes: Axes, piece: Piece, steps: Array) -> tuple[Array, Distribution]:
    """The steps that a piece covers, and their distribution. `steps` has that of each of its cells."""
    axis, first, count = axes.index(lags.time), steps.min(), len(np.unique(steps))
    before, after, node = axes[:axis], axes[axis + 1 :], piece.draw.owner
    if steps.size * len(lags.time) != count * np.prod([len(dim) for dim in lags.series.dims]):
        raise Unreadable("its pieces are not whole steps")
    dim: Dim | None = lags.time if count == len(lags.time) else None
    if isinstance(node.op, Scan):
        if axis or not Step.is_plain(reader, node):
            raise Unreadable("its scan is of a kind that we lack")
        step, at = Step(reader, node), piece.draw.index
        step.draws(at, reader(piece.cells))
        found = distribution_of(step.inner, step.outputs[at], after)
        if not step.can_hold([*found.expressions, *map(step.formula, range(len(step.outputs)))]):
            raise Unreadable("a step of its scan has an op that we lack")
        found, dim, start = found.mapped(step.whole), step.time, first + int(step.time.labels[0])
    else:
        dim = dim or (reader.layout.apart(reader.layout.bare(count), axes) if count > 1 else None)
        own = (*before, dim, *after) if steps.ndim == len(axes) else (*before, *after)
        found, start = distribution_of(reader, piece.draw, own), first
    if dim is not None and dim in found.support.event_dims:
        raise Unreadable("its pieces are not whole steps")
    positions, is_own = np.clip(lags.steps - start, 0, len(dim or "1") - 1), np.isin(lags.steps, steps)
    return is_own, found.mapped(lambda part: lags(part, dim, positions, is_own))


def _by_step(lags: Lags, parts: list[tuple[Array, Distribution]]) -> Distribution:
    last = max(parts, key=lambda part: part[0].sum())[1]
    if len(parts) == 1:
        return last
    if any(each.family is not last.family or each.inner for _, each in parts):
        raise Unreadable("its steps have distributions of unlike kinds")
    is_same_form = all(each.arguments.keys() == last.arguments.keys() for _, each in parts)
    given = [(own, each.own_dims, each.arguments if is_same_form else each.parameters) for own, each in parts]
    arguments = {
        key: lags.by_step([(own, onto(Laid(each[key], dims), last.own_dims)) for own, dims, each in given])
        for key in given[0][2]
    }
    return replace(last, arguments=arguments).mapped(lambda part: part)

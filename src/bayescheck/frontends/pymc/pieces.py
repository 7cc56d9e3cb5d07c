"""Take a `CustomDist` apart into the distributions that its author gave to the cells of its value."""

from typing import Any, NamedTuple
from unittest import mock

from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.logprob import basic
from pytensor.scan.op import Scan
from pytensor.tensor.basic import Join, MakeVector
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.subtensor import Subtensor

from bayescheck.frontends.pymc.interpreter import Tensor, name_of


class Piece(NamedTuple):
    """`cells`, a part of a variable's value, is distributed as `draw`."""

    draw: Tensor
    cells: Tensor


def has_own_logp(draw: Tensor) -> bool:
    op = draw.owner.op
    return isinstance(op, CustomDistRV) or (isinstance(op, CustomSymbolicDistRV) and not op.inline_logprob)


def logp_pieces(rv: Tensor, value: Tensor) -> list[Piece]:
    """The calls of `pm.logp` that a `logp` function only adds up or joins; none if it does anything else."""
    calls: dict[Tensor, Piece] = {}
    helper = basic._logprob_helper

    def noting(draw: Tensor, cells: Tensor, **options: Any) -> Tensor:
        density = helper(draw, cells, **options)
        calls[density] = Piece(draw.owner.clone().outputs[draw.index], cells)
        return density

    # A density's graph does not say which distribution it came from, and PyMC has no hook that does. The
    # helper is watched because `pm.logp` itself may have been imported under any name.
    with mock.patch.object(basic, "_logprob_helper", noting):
        pending, found = [helper(rv, value)], []
    while pending:
        if (density := pending.pop()) in calls:
            found.append(calls[density])
        elif density.owner and _only_collects(density.owner.op):
            pending += density.owner.inputs[: 1 if isinstance(density.owner.op, Reshape) else None]
        else:
            return []
    return found if all(_is_part(piece.cells, value) for piece in found) else []


def _only_collects(op: Any) -> bool:
    return isinstance(op, Join | MakeVector | DimShuffle | Reshape) or name_of(op) in ("Add", "Sum")


def _is_part(cells: Tensor, value: Tensor) -> bool:
    while cells is not value and cells.owner:
        is_widened = name_of(cells.owner.op) == "Cast" and cells.dtype == "float64"
        if not (is_widened or isinstance(cells.owner.op, Subtensor | SpecifyShape)):
            return False
        cells = cells.owner.inputs[0]
    return cells is value


def drawn_piece(draw: Tensor, value: Tensor) -> Piece:
    """What a `dist` function returns. A scan stands for its steps, which it gives less its initial values."""
    source = draw.owner.inputs[0] if isinstance(draw.owner.op, Subtensor) else draw
    return Piece(source if source.owner and isinstance(source.owner.op, Scan) else draw, value)

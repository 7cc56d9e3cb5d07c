"""All that the engine takes from PyMC and PyTensor beyond their documented interfaces.

These may change in any release, so pyproject.toml bounds them to the minor versions that are tested.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.continuous import PositiveContinuous, UnitContinuous
from pymc.distributions.multivariate import SimplexContinuous
from pymc.distributions.transforms import _default_transform
from pymc.distributions.truncated import TruncatedRV
from pymc.logprob.transforms import IntervalTransform, LogOddsTransform, LogTransform
from pymc.logprob.utils import CheckParameterValue, ParameterValueError
from pymc.step_methods.metropolis import tune as tuned_scales
from pytensor.graph.traversal import toposort
from pytensor.link.vm import VMLinker
from pytensor.scan.op import Scan
from pytensor.tensor.basic import MakeVector, ScalarFromTensor
from pytensor.tensor.math import All
from pytensor.tensor.random.type import RandomType

__all__ = [
    "CheckParameterValue",
    "ParameterValueError",
    "PositiveContinuous",
    "RandomType",
    "SimplexContinuous",
    "UnitContinuous",
    "VMLinker",
    "toposort",
    "tuned_scales",
]


def default_transform(rv: Any) -> Any:
    """PyMC's map between a random variable's support and the real line, or None."""
    return _default_transform(rv.owner.op, rv)


def bounds_of(transform: Any, parameters: list[Any]) -> tuple[Any, Any]:
    """The bounds that one of PyMC's transforms maps the real line to; None where there is none."""
    match transform:
        case IntervalTransform():
            return transform.args_fn(*parameters)
        case LogOddsTransform():
            return pt.constant(np.float64(0)), pt.constant(np.float64(1))
        case LogTransform():
            return pt.constant(np.float64(0)), None
    return None, None


def conjuncts(condition: Any) -> list[Any]:
    """The separate conditions that a `CheckParameterValue` has joined into one."""
    if condition.owner is None or not isinstance(condition.owner.op, All | MakeVector | ScalarFromTensor):
        return [condition]
    return [part for operand in condition.owner.inputs for part in conjuncts(operand)]


def is_drawn_by_rejection(rv: Any) -> bool:
    op = rv.owner.op
    return isinstance(op, TruncatedRV) and any(isinstance(node.op, Scan) for node in op.fgraph.apply_nodes)


def machine_code(function: Any) -> Callable[..., Any]:
    """A function compiled for numba, without PyTensor's wrapper, which costs more than a small density."""
    return function.vm.jit_fn

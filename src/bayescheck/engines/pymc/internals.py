"""All that the engine takes from PyMC, PyTensor, nutpie and numba beyond their documented interfaces.

These may change in any release, so pyproject.toml bounds them to the minor versions that are tested.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from numba.extending import intrinsic
from nutpie.compile_pymc import CompiledPyMCModel
from pymc.distributions.continuous import PositiveContinuous, UnitContinuous
from pymc.distributions.multivariate import SimplexContinuous
from pymc.distributions.transforms import _default_transform
from pymc.distributions.truncated import TruncatedRV
from pymc.logprob.transforms import IntervalTransform, LogOddsTransform, LogTransform
from pymc.logprob.utils import CheckParameterValue, ParameterValueError
from pymc.step_methods.metropolis import tune as tuned_scales
from pytensor.graph.traversal import toposort
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from pytensor.link.vm import VMLinker
from pytensor.scan.op import Scan
from pytensor.tensor.basic import MakeVector, ScalarFromTensor
from pytensor.tensor.math import All
from pytensor.tensor.random.type import RandomType

from bayescheck.graph import Array

__all__ = [
    "CheckParameterValue",
    "ParameterValueError",
    "PositiveContinuous",
    "RandomType",
    "SimplexContinuous",
    "UnitContinuous",
    "VMLinker",
    "compile_numba_function_src",
    "register_funcify_and_cache_key",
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


def entry_point(function: Any, arguments: Sequence[Array]) -> tuple[int, Any]:
    """The address and the signature of the `machine_code` that takes these arguments."""
    kinds = tuple(map(numba.typeof, arguments))
    function(*arguments)
    # A function that PyTensor can cache takes them as one tuple, which is passed in the same way.
    forms = (kinds, (numba.types.BaseTuple.from_types(kinds),))
    (compiled,) = (code for form, code in function.overloads.items() if form in forms)
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    return address, compiled.signature.return_type(*kinds)


def call_at(signature: Any) -> Any:
    """A numba function that calls an `entry_point`, given its address and a tuple of arguments."""
    result, kinds = signature.return_type, signature.args

    def call(context: Any, builder: Any, _: Any, given: Any) -> Any:
        convention = context.call_conv
        function = builder.inttoptr(given[0], convention.get_function_type(result, kinds).as_pointer())
        arguments = numba.core.cgutils.unpack_tuple(builder, given[1])
        status, value = convention.call_function(builder, function, result, kinds, arguments)
        with builder.if_then(status.is_error, likely=False):
            convention.return_status_propagate(builder, status)
        return value

    return intrinsic(lambda typing, address, arguments: (result(address, arguments), call))


def as_numba_tuple(arrays: Sequence[Array]) -> Array:
    """The words by which numba holds a tuple of arrays whose memory it does not own."""
    fields = [(0, 0, x.size, x.itemsize, x.ctypes.data, *x.shape, *x.strides) for x in arrays]
    return np.concatenate(fields, dtype=np.intp)


def nutpie_model(density: Any, keep: Any, start: Array, state: Array, kept_alive: Any) -> Any:
    """A model of one vector, `position`, from two C functions that are given the address of `state`."""
    return CompiledPyMCModel(
        compiled_logp_func=density,
        compiled_expand_func=keep,
        initial_point_func=lambda seed: start,
        user_data=state,
        shared_data=kept_alive,
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
        n_expanded=start.size,
        shape_info=(["position"], None, [start.shape]),
        dims={},
        _n_dim=start.size,
        _shapes={"position": start.shape},
        _coords={},
    )

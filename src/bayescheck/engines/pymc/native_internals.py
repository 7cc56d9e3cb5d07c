"""Like `internals`, for numba and nutpie. They take a second to import, and only sampling needs them."""

from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from nutpie.compile_pymc import CompiledPyMCModel
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key

from bayescheck.graph import Array

__all__ = ["compile_numba_function_src", "register_funcify_and_cache_key"]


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
    """A model from two C functions that are given the address of `state`. Its trace is one unused number."""
    return CompiledPyMCModel(
        compiled_logp_func=density,
        compiled_expand_func=keep,
        initial_point_func=lambda seed: start,
        user_data=state,
        shared_data=kept_alive,
        shared_var_keys={},
        logp_func=None,
        expand_func=None,
        n_expanded=1,
        shape_info=(["unused"], None, [(1,)]),
        dims={},
        _n_dim=start.size,
        _shapes={"unused": (1,)},
        _coords={},
    )

"""A copy of a `pm.Model`'s graph, in which data is constant and each random variable is an input."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.basic import conditional_logp
from pymc.logprob.utils import ParameterValueError
from pytensor.compile import SharedVariable
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType
from pytensor.xtensor.basic import xtensor_from_tensor
from pytensor.xtensor.type import XTensorVariable

from bayescheck.errors import BadInput, NotApplicable, Place
from bayescheck.frontends.pymc.interpreter import (
    IN_PYTHON,
    Interpreter,
    Tensor,
    copied,
    name_of,
    parents_first,
)
from bayescheck.frontends.pymc.pieces import Piece, has_own_logp, logp_pieces
from bayescheck.graph import Array

type Point = dict[Tensor, Array]


@dataclass(frozen=True, eq=False)
class Transformed:
    """How PyMC's samplers see a free variable."""

    transform: Any
    name: str
    raw: Tensor
    """An input that stands for the unconstrained value."""
    tensors: dict[str, Tensor]
    """`forward` of the value; `backward` and `log_jacobian` of `raw`; an interval's `lower` and `upper`."""


class _InModel(Place):
    """Its line is only a term's rank, which orders the statements."""

    def __str__(self) -> str:
        return self.file


@dataclass(frozen=True, eq=False)
class Term:
    """A random variable, a Deterministic or a Potential."""

    name: str
    rank: int
    kind: Literal["free", "observed", "deterministic", "potential"]
    dims: tuple[str | None, ...]
    value: Tensor
    draw: Tensor = None
    """A random variable's own node, whose inputs are its parameters."""
    density: Tensor = None
    transformed: Transformed | None = None
    pieces: tuple[Piece, ...] = ()
    """The distributions of which a `CustomDist`'s `logp` is made."""

    @property
    def place(self) -> Place:
        return _InModel(f"`{self.name}` in the PyMC model", self.rank)


@dataclass(frozen=True, eq=False)
class Source:
    terms: list[Term]
    """Parents come before their children."""
    coords: dict[str, Any]
    data: dict[Tensor, tuple[str | None, ...]]
    """The constant for each `pm.Data`, with its dims."""
    start: Point = field(default_factory=dict)
    """The observations, and PyMC's initial point on both scales."""

    @classmethod
    def of(cls, model: pm.Model) -> "Source":
        if not model.free_RVs and not model.observed_RVs:
            raise BadInput("the PyMC model has no random variables.")
        copier = _Copier(model)
        terms, start = copier.terms(), copier.start()
        # A dim without labels may have the length of a random variable.
        lengths = dict(zip(model.dim_lengths, copier.copy(list(model.dim_lengths.values())), strict=True))
        coords = {
            name: range(int(Interpreter(start)(lengths[name]))) if labels is None else labels
            for name, labels in model.coords.items()
        }
        data = {new: copier.dims(old) for old, new in copier.constants.items() if old in model.data_vars}
        source = cls(terms, coords, data)
        return replace(source, start=source._settled(start))

    @property
    def free(self) -> list[Term]:
        return [term for term in self.terms if term.kind == "free"]

    @pytensor.config.change_flags(cxx="")
    def confirm(self, model: pm.Model, points: list[Point]) -> None:
        """The reading and its proof both rest on this copy, so hold it against `model.logp` itself."""
        terms, named = [term for term in self.terms if term.kind != "deterministic"], model.named_vars
        values = [model.rvs_to_values[named[term.name]] for term in self.free]
        graphs = model.logp([named[term.name] for term in terms], jacobian=False, sum=False)
        function = pytensor.function(values, graphs, mode=IN_PYTHON, on_unused_input="ignore")
        for point in points:
            given = [
                point[term.value if term.transformed is None else term.transformed.raw] for term in self.free
            ]
            try:
                results = function(
                    *(np.asarray(x, value.dtype) for x, value in zip(given, values, strict=True))
                )
            except (ParameterValueError, IndexError, np.linalg.LinAlgError):
                continue
            trace = Interpreter(point)
            for term, theirs in zip(terms, results, strict=True):
                ours = np.sum(trace(term.value if term.density is None else term.density))
                if not np.isclose(ours, np.sum(theirs), rtol=1e-5, atol=1e-5, equal_nan=True):
                    raise NotApplicable(
                        f"`{term.name}` cannot be read: its log density is {np.sum(theirs):.9g} in PyMC, "
                        f"and {ours:.9g} in our copy of the graph."
                    )

    def _settled(self, point: Point) -> Point:
        """PyMC's initial point can lie on the edge of a transform's range, as ties do for `ordered`."""
        for term in self.free:
            if (transformed := term.transformed) is not None:
                raw = Interpreter(point)(transformed.tensors["forward"])
                point[transformed.raw] = np.where(np.isfinite(raw), raw, 0)
                point[term.value] = Interpreter(point)(transformed.tensors["backward"])
        return point


class _Copier:
    def __init__(self, model: pm.Model) -> None:
        self.model = model
        self.values = {rv: rv.type(name=rv.name) for rv in model.basic_RVs}
        self.inputs = {rv: _input_like(rv) for rv in model.basic_RVs}
        self.replacements = {rv: _typed_as(rv, x) for rv, x in self.inputs.items()}
        self.replacements |= {value: self.replacements[rv] for rv, value in self.values.items()}
        self.constants: dict[Tensor, Tensor] = {}

    def dims(self, tensor: Tensor) -> tuple[str | None, ...]:
        return tuple(self.model.named_vars_to_dims.get(tensor.name, ()))

    def copy(self, tensors: list[Tensor]) -> list[Tensor]:
        for old in ancestors(tensors, blockers=self.replacements):
            if isinstance(old, SharedVariable) and old not in self.replacements:
                if isinstance(old.type, RandomType):
                    self.replacements[old] = pytensor.shared(np.random.default_rng(0))
                    continue
                is_array = isinstance(value := old.get_value(), np.ndarray)
                self.constants[old] = (pt.constant if is_array else old.type.make_constant)(
                    value, name=old.name
                )
                self.replacements[old] = _typed_as(old, self.constants[old])
        return copied(tensors, self.replacements)

    def terms(self) -> list[Term]:
        model, densities = self.model, self._densities()
        named = [*model.basic_RVs, *model.deterministics, *model.potentials]
        order: dict[Tensor, int] = {}
        for x in model.named_vars.values():
            for tensor in parents_first(x, order, lambda x: x.owner.inputs if x.owner else ()):
                order[tensor] = len(order)
        originals: dict[tuple[Tensor, str], Tensor] = {(x, "value"): x for x in named}
        raws, counts = {}, {}
        for rv in model.basic_RVs:
            originals |= {(rv, "draw"): rv.owner.clone().outputs[rv.index], (rv, "density"): densities[rv]}
            pieces = logp_pieces(rv, self.values[rv]) if has_own_logp(rv) else []
            counts[rv] = len(pieces)
            for at, piece in enumerate(pieces):
                originals |= {(rv, f"draw {at}"): piece.draw, (rv, f"cells {at}"): piece.cells}
            if (transform := model.rvs_to_transforms[rv]) is not None:
                if rv in model.observed_RVs:
                    raise NotApplicable(
                        f"`{rv.name}` is observed and has a transform, which changes its data."
                    )
                raws[rv] = _input_like(value := model.rvs_to_values[rv])
                parts = _transform_parts(transform, rv, _typed_as(value, raws[rv]))
                originals |= {(rv, key): tensor for key, tensor in parts.items()}
        # All at once, so that the copies share what the originals share.
        copies: dict[Tensor, dict[str, Tensor]] = {x: {} for x in named}
        for (owner, key), tensor in zip(originals, self.copy(list(originals.values())), strict=True):
            copies[owner][key] = tensor
        kinds: dict[Tensor, Any] = dict.fromkeys(model.free_RVs, "free")
        kinds |= dict.fromkeys(model.observed_RVs, "observed") | dict.fromkeys(
            model.deterministics, "deterministic"
        )

        def term(x: Tensor, kind: Any) -> Term:
            own = dict(copies[x])
            if kind in ("potential", "deterministic"):
                return Term(x.name, order[x], kind, self.dims(x), own["value"])
            value, draw, density = (own.pop(key) for key in ("value", "draw", "density"))
            pieces = tuple(Piece(own.pop(f"draw {at}"), own.pop(f"cells {at}")) for at in range(counts[x]))
            transform, name = model.rvs_to_transforms[x], model.rvs_to_values[x].name
            transformed = Transformed(transform, name, raws[x], own) if own else None
            return Term(x.name, order[x], kind, self.dims(x), value, draw, density, transformed, pieces)

        ordered = [term(x, kinds[x]) for x in sorted(kinds, key=order.__getitem__)]
        return [*ordered, *(term(x, "potential") for x in model.potentials)]

    def _densities(self) -> dict[Tensor, Tensor]:
        try:
            found = conditional_logp(self.values)
        except (NotImplementedError, RuntimeError, TypeError, ValueError) as error:
            culprit = next((rv for rv in self.values if not _has_density(rv)), None)
            where = "the model" if culprit is None else f"`{culprit.name}` ({name_of(culprit.owner.op)})"
            raise NotApplicable(f"PyMC has no log density for {where}: {error}".splitlines()[0]) from None
        return {rv: found[value] for rv, value in self.values.items()}

    def start(self) -> Point:
        model = self.model
        free = make_initial_point_expression(
            free_rvs=model.free_RVs,
            rvs_to_transforms=dict.fromkeys(model.free_RVs),
            initval_strategies=model.rvs_to_initial_values,
        )
        point: Point = {}
        for rv, data in zip(
            model.observed_RVs, self.copy([model.rvs_to_values[x] for x in model.observed_RVs]), strict=True
        ):
            trace = Interpreter({})
            point[self.inputs[rv]] = trace(data)
            if any(isinstance(x.type, RandomType) for x in trace.values):
                hint = "Give it all the data, without `pm.Minibatch`."
                raise NotApplicable(f"`{rv.name}` observes random rows, so it has no one posterior. {hint}")
        initial = Interpreter(point)
        return point | {
            self.inputs[rv]: initial(x) for rv, x in zip(model.free_RVs, self.copy(free), strict=True)
        }


def _has_density(rv: Tensor) -> bool:
    try:
        pm.logp(rv, rv.type(), warn_rvs=False)
    except (NotImplementedError, RuntimeError, TypeError, ValueError):
        return False
    return True


def _transform_parts(transform: Any, rv: Tensor, raw: Tensor) -> dict[str, Tensor]:
    inputs = rv.owner.inputs
    parts = {
        "forward": transform.forward(rv, *inputs),
        "backward": transform.backward(raw, *inputs),
        "log_jacobian": transform.log_jac_det(raw, *inputs),
    }
    first = getattr(transform, "transform_list", [transform])[0]
    if kind_of(first) == "interval":
        bounds = first.args_fn(*inputs) if hasattr(first, "args_fn") else (first.lower, first.upper)
        parts |= {side: x for side, x in zip(("lower", "upper"), bounds, strict=True) if x is not None}
    return {key: x if isinstance(x, XTensorVariable) else pt.as_tensor(x) for key, x in parts.items()}


def kind_of(transform: Any) -> str:
    """The name of one of PyMC's own transforms. A user's may do anything, whatever it is called."""
    return transform.name if type(transform).__module__.startswith("pymc.") else ""


def _input_like(tensor: Tensor) -> Tensor:
    shape = [1 if length == 1 else None for length in tensor.type.shape]
    return pt.TensorType(tensor.dtype, shape)(tensor.name)


def _typed_as(original: Tensor, tensor: Tensor) -> Tensor:
    return xtensor_from_tensor(tensor, original.dims) if isinstance(original, XTensorVariable) else tensor

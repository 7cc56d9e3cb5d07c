"""Hand each term of a PyMC model to the builder, and note what the proof must then find."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import pymc as pm
from pytensor.tensor.random.op import RandomVariable

from bayescheck.building.builder import ModelBuilder
from bayescheck.distributions import Distribution
from bayescheck.distributions.ordered import Ordered
from bayescheck.distributions.potential import POTENTIAL
from bayescheck.errors import ImpossibleData
from bayescheck.frontends.pymc.arithmetic import literal
from bayescheck.frontends.pymc.axes import Axes, Laid, Layout, as_tensor, axes_of, onto
from bayescheck.frontends.pymc.correlations import FACTORS, Factor
from bayescheck.frontends.pymc.custom import custom_distribution
from bayescheck.frontends.pymc.distributions import distribution_of, member, unwrapped
from bayescheck.frontends.pymc.interpreter import Interpreter, Tensor, Unreadable, name_of, raise_if_ours
from bayescheck.frontends.pymc.pieces import has_own_logp
from bayescheck.frontends.pymc.restrictions import Reach
from bayescheck.frontends.pymc.series import SERIES, series_of
from bayescheck.frontends.pymc.source import Source, Term
from bayescheck.frontends.pymc.tensors import Reader
from bayescheck.frontends.pymc.writing import Writer
from bayescheck.graph import (
    Array,
    Constant,
    Dim,
    Dims,
    Expression,
    Variable,
    cell_count,
    expand,
    operands_of,
    shape_of,
    walk,
)
from bayescheck.graph.opaque import Opaque
from bayescheck.model import Random
from bayescheck.numeric.evaluate import constant_value


class Way(IntEnum):
    """The ways to take a term, in the order in which they are tried."""

    READ = 0
    FORMULA = 1
    """A density is PyMC's formula, added as a potential. Its ops are still ours where we have them."""
    OPAQUE = 2
    LEFT_OUT = 3
    """Only a Deterministic can be."""


class Failure(Exception):
    def __init__(self, term: Term, cause: Exception) -> None:
        super().__init__(term, cause)
        self.term, self.cause = term, cause


@dataclass(frozen=True, eq=False)
class Claim:
    """Our statements with these `names` must give `theirs`: as a log density, or as a derived value."""

    term: Term
    names: tuple[str, ...]
    theirs: Tensor
    is_density: bool = True
    is_prior: bool = False
    """Whether the density is zero wherever the term's transform cannot reach."""


@dataclass
class Statements:
    source: Source
    ways: Mapping[Term, Way]
    builder: ModelBuilder = field(default_factory=ModelBuilder)
    claims: list[Claim] = field(default_factory=list)
    values: dict[str, Tensor] = field(default_factory=dict)
    """Each of our random variables, in terms of PyMC's."""
    shared: dict[str, str] = field(default_factory=dict)
    """For each term that PyMC or PyTensor computes a part of, that part."""

    def __post_init__(self) -> None:
        source = self.source
        names = [*(term.name for term in source.terms), *(x.name for x in source.data)]
        self.layout = Layout(source.coords, names)
        self.reader = Reader(self.layout, Interpreter(source.start))
        self.writer, self._seen = Writer(self.layout.claim), set[Expression]()
        self._formulas: list[tuple[Term, str, Tensor, bool]] = []
        self._dims = {
            x: self.layout.declared(x.name, self.reader.shape(x.value), x.dims) for x in source.free
        }
        for term in (term for term in source.terms if term.kind == "observed"):
            self.layout.declared(term.name, self.reader.shape(term.value), term.dims)  # It names bare axes.
        for constant, dims in source.data.items():
            if isinstance(value := constant.data, np.ndarray) and value.size:
                axes = axes_of(self.layout.declared(constant.name, value.shape, dims))
                self.reader.readings[constant] = self.layout.constant(value, axes, constant.name)
        for term in source.terms:
            with self._blaming(term):
                if (way := self.ways.get(term, Way.READ)) is Way.READ and self._is_empty(term):
                    self.reader.define(term.value, self.layout.constant(self.reader.trace(term.value)))
                else:
                    getattr(self, f"_{term.kind}")(term, way)
        # PyMC's formula for one variable may read a later one, as that of a partly observed vector does.
        for term, name, tensor, is_prior in self._formulas:
            with self._blaming(term):
                self.potential(term, name, self._tensor(term, tensor))
                self.claims.append(Claim(term, (name,), tensor, is_prior=is_prior))

    @contextmanager
    def _blaming(self, term: Term) -> Iterator[None]:
        try:
            yield
        except (ImpossibleData, MemoryError):
            raise
        except Exception as error:  # A user's op may raise anything.
            raise_if_ours(error)
            raise Failure(term, error) from error

    def _is_empty(self, term: Term) -> bool:
        """Whether it has no cells, as the coefficients of a design matrix without columns have none."""
        if term.draw is None:  # Reading it refuses the likes of `x[x > 0]`, which is empty only at times.
            return 0 in self.reader.shape(term.value) and self.reader.reading(term.value) is None
        return all(0 in self.reader.shape(x) for x in (term.value, term.density))

    def _tensor(self, term: Term, tensor: Tensor) -> Laid:
        if self.ways.get(term) is not Way.OPAQUE:
            return self.reader(tensor)
        return self.reader.opaque(tensor, "graph", self.reader.variables)

    def _free(self, term: Term, way: Way) -> None:
        dims, node = self._dims[term], unwrapped(term.draw)[0].owner
        if (
            isinstance(node.op, pm.DiracDelta.rv_type)
            and not (laid := self.reader(node.inputs[-1]))[0].varies
        ):
            self.reader.define(term.value, self.derived(term, term.name, laid, term.value, dims))
        elif way is Way.READ and isinstance(node.op, FACTORS):
            self._factor(term, Factor(self.reader, term, dims))
        elif way is Way.READ:
            distribution = self._distribution(term)
            reach = Reach.of(self.reader, term.transformed, dims, distribution.base.family.name)
            distribution = reach.ordered(distribution, dims)
            variable = self._own(term, distribution)
            for condition in reach.conditions(distribution, variable.node, self.reader):
                self.require(term, condition)
            theirs = term.density
            if isinstance(distribution, Ordered):
                theirs = theirs.sum(-1) - constant_value(distribution.log_chance, dims[:-1])
            self.claims.append(Claim(term, (term.name,), theirs, is_prior=True))
        elif not term.value.dtype.startswith("float"):
            hint = " (build its `logp` from calls of `pm.logp`)" if has_own_logp(term.draw) else ""
            raise Unreadable(f"a discrete unknown cannot be left opaque{hint}")
        else:
            self._flat(term, dims)

    def _factor(self, term: Term, factor: Factor) -> None:
        """A part takes the place of PyMC's Deterministic for it, if the proof finds them equal."""
        nodes = {}
        for suffix, part in factor.parts.items():
            name = f"{term.name}_{suffix}"
            same = next((x for x in self.source.terms if (x.name, x.kind) == (name, "deterministic")), None)
            if same is None or same in self.ways or self.reader.shape(same.value) != shape_of(part.dims):
                name, same = self.layout.claim(name), None
            nodes[suffix] = self.random(term, name, part.distribution, part.dims, part.value).node
            if same is not None:
                self.reader.readings[same.value] = as_tensor(nodes[suffix], part.dims)
                self.claims.append(Claim(same, (name,), same.value, is_density=False))
        names = tuple(node.name for node in nodes.values())
        self.claims.append(Claim(term, names, factor.density, is_prior=True))
        self.reader.define(
            term.value, self.derived(term, term.name, factor.joined(nodes), term.value, self._dims[term])
        )

    def _flat(self, term: Term, dims: Dims) -> None:
        """A prior that is constant where the transform reaches, or else on PyMC's unconstrained scale."""
        transformed, density = term.transformed, term.density
        is_doubted = transformed is not None and self.ways[term] is Way.OPAQUE
        try:
            reach = Reach.of(self.reader, transformed, dims)
            ends = (
                (None, None)
                if reach.direction or is_doubted
                else (literal(reach.lower), literal(reach.upper))
            )
        except Unreadable:
            ends = None, None
        if ends[1] == math.inf and ends[0] in (0, -math.inf):
            self._own(term, member("HalfFlat" if ends[0] == 0 else "Flat", {}))
        elif ends[0] is not None and ends[1] is not None and math.isfinite(width := ends[1] - ends[0]):
            self._own(term, member("Uniform", {"lower": reach.lower, "upper": reach.upper}))
            density = density + math.log(width) * cell_count(dims) / np.size(self.reader.trace(density))
        else:
            assert transformed is not None
            name, raw = self.layout.claim(transformed.name), transformed.raw
            own = self.layout.declared(name, self.reader.shape(raw), (), axes_of(dims)[: raw.ndim])
            self.reader.define(
                raw, as_tensor(self.random(term, name, member("Flat", {}), own, raw).node, own)
            )
            laid = self._tensor(term, transformed.tensors["backward"])
            self.reader.define(term.value, self.derived(term, term.name, laid, term.value, dims))
            jacobian = self.layout.claim(f"{term.name}_log_jacobian")
            self._formulas.append((term, jacobian, transformed.tensors["log_jacobian"], False))
        self._formula(term, self.layout.claim(f"{term.name}_density"), density)

    def _observed(self, term: Term, way: Way) -> None:
        data = self.reader.trace(term.value)
        dims = self._dims[term] = self.layout.declared(
            term.name, data.shape, term.dims, self._implied_axes(term)
        )
        if way is Way.READ and data.size:
            self._own(term, self._distribution(term), data)
            self.claims.append(Claim(term, (term.name,), term.density))
        else:
            self.reader.define(term.value, self.layout.constant(data, axes_of(dims)))
            self._formula(term, term.name, term.density)

    def _implied_axes(self, term: Term) -> Axes:
        """The dims that its parameters give an observed variable, which serve where the user gave none."""
        node, shape, found = term.draw.owner, self.reader.shape(term.value), dict[int, Dim | None]()
        for x in node.op.dist_params(node) if isinstance(node.op, RandomVariable) else ():
            with suppress(Unreadable):
                expression, axes = self.reader(x)
                is_aligned = len(axes) == len(shape) + (node.op.name == "categorical")
                found |= {at: dim for at, dim in enumerate(axes) if is_aligned and dim in expression.dims}
        return tuple(map(found.get, range(len(shape))))

    def _deterministic(self, term: Term, way: Way) -> None:
        if way is not Way.LEFT_OUT and term.name not in self.values:
            laid = self._tensor(term, term.value)
            dims = self.layout.declared(term.name, self.reader.shape(term.value), term.dims, laid.axes)
            named = self.derived(term, term.name, laid, term.value, dims)
            if named.expression.varies and term.value not in self.reader.variables:
                self.reader.readings[term.value] = named

    def _potential(self, term: Term, way: Way) -> None:
        laid = self._tensor(term, term.value)
        if way is Way.READ and (condition := self._condition(laid.expression)) is not None:
            self.require(term, condition)
            self.claims.append(Claim(term, (), term.value))
        else:
            self.potential(term, term.name, laid)
            self.claims.append(Claim(term, (term.name,), term.value))

    def _condition(self, term: Expression) -> Expression | None:
        """The condition of a potential that only rules states out."""
        while term.op == "sum":
            (term,) = term.children
        if (parts := operands_of(term, "log")) and self.reader.arithmetic.is_condition(parts[0]):
            return parts[0]
        if not (parts := operands_of(term, "where")):
            return None
        return {(0, -math.inf): parts[0], (-math.inf, 0): np.logical_not(parts[0])}.get(
            (literal(parts[1]), literal(parts[2]))  # type: ignore[arg-type]
        )

    def _distribution(self, term: Term) -> Distribution:
        dims = self._dims[term]
        if isinstance(term.draw.owner.op, SERIES):
            distribution = series_of(self.reader, term.draw, Variable(term.name, dims), axes_of(dims))
        else:
            custom = custom_distribution(self.reader, term, dims)
            distribution = custom or distribution_of(self.reader, term.draw, axes_of(dims))
        events = distribution.support.event_dims
        if dims[len(dims) - len(events) :] != events:
            raise Unreadable("its vectors do not lie along its last dim")
        return distribution

    def _own(self, term: Term, distribution: Distribution, data: Array | None = None) -> Random:
        variable = self.random(term, term.name, distribution, self._dims[term], term.value, data)
        self.reader.define(term.value, as_tensor(variable.node, variable.dims))
        return variable

    def _formula(self, term: Term, name: str, density: Tensor) -> None:
        if 0 not in self.reader.shape(density):
            # A formula that the user wrote is no more PyMC's than a Potential is.
            if term.pieces or not has_own_logp(term.draw):
                self.shared[term.name] = f"its {name_of(unwrapped(term.draw)[0].owner.op)} density"
            self._formulas.append((term, name, density, term.kind == "free"))

    def random(
        self,
        term: Term,
        name: str,
        distribution: Distribution,
        dims: Dims,
        value: Tensor,
        data: Array | None = None,
    ) -> Random:
        if data is not None and np.isnan(data).any():
            hint = (
                "PyMC imputes missing cells only in an array that is given as `observed`, not in `pm.Data`."
            )
            raise ImpossibleData(f"the data of `{name}` holds NaN.", term.place, hint)
        self._note(term, distribution.expressions)
        self.values[name] = value
        text = self.writer.random(name, dims, distribution)
        return self.builder.random(name, distribution, dims, data, text=text, place=term.place)

    def derived(self, term: Term, name: str, laid: Laid, theirs: Tensor, dims: Dims) -> Laid:
        expression = expand(onto(laid, axes_of(dims)), dims)
        self._note(term, [expression])
        text = self.writer.derived(name, expression)
        self.builder.derived(name, expression, text=text, place=term.place)
        self.claims.append(Claim(term, (name,), theirs, is_density=False))
        return as_tensor(expression, dims)

    def potential(self, term: Term, name: str, laid: Laid) -> None:
        self._note(term, [whole := laid.whole])
        distribution, zeros = Distribution(POTENTIAL, {"term": whole}), np.zeros(shape_of(whole.dims))
        text = f"potential {self.writer.expression(whole, name)}"
        if term.draw is not None and name in (term.name, f"{term.name}_density"):
            text = f"potential pm.logp({term.name})"
        self.builder.random(name, distribution, whole.dims, zeros, text=text, place=term.place)

    def require(self, term: Term, condition: Expression) -> None:
        self._note(term, [condition])
        text = f"require {self.writer.expression(condition, term.name)}"
        self.builder.require(condition, text=text, place=term.place)

    def _note(self, term: Term, expressions: list[Expression]) -> None:
        """Keep the data and the opaque ops that have not been met before."""
        nodes = list(walk(expressions, skip=self._seen))
        self._seen.update(nodes)
        for node in nodes:
            if isinstance(node, Constant) and node.name and node.name not in self.builder.constants:
                self.builder.constants[node.name] = node
        if ops := dict.fromkeys(node.function.name for node in nodes if isinstance(node, Opaque)):
            self.shared.setdefault(term.name, " and ".join(ops))

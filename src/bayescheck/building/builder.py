"""Collect a model's statements, parents first, and check them."""

from collections.abc import Iterable, Mapping
from copy import copy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayescheck import limits
from bayescheck.building.implied import with_implied_requirements
from bayescheck.building.locator import Locator
from bayescheck.building.partial import only_where
from bayescheck.building.rounding import forgive_rounding
from bayescheck.building.series import refuse_unsteppable
from bayescheck.building.validation import validate
from bayescheck.distributions import Distribution
from bayescheck.distributions.potential import POTENTIAL
from bayescheck.errors import BadInput, Place, listing
from bayescheck.graph import (
    Constant,
    Dim,
    Dims,
    Expression,
    Range,
    Variable,
    cell_count,
    range_of,
    shape_of,
)
from bayescheck.model import Derived, Model, Question, Random, Requirement
from bayescheck.model.gaps import Gaps
from bayescheck.model.model import Origin

SAMPLE_DIMS = ("chain", "draw")
_NOWHERE = Place("<model>")


class _NoOrigin:
    """Stands in until a frontend says what the model was read from."""

    text = ""
    files = ()

    def with_data(self, data: Mapping[str, Any]) -> Model:
        raise NotImplementedError("this model was read from nothing")


_NO_ORIGIN = _NoOrigin()


class ModelBuilder:
    """Every frontend makes its `Model` through this."""

    def __init__(self, locator: Locator | None = None, **about: str) -> None:
        """`about` may hold the model's `title`, `description` and `source`."""
        self.constants: dict[str, Constant] = {}
        self._random: dict[str, Random] = {}
        self._derived: dict[str, Derived] = {}
        self._requirements: list[Requirement] = []
        self._questions: list[Question] = []
        self._readings: dict[str, Expression] = {}
        self.gaps = Gaps()
        self.locator, self._about, self._cells = locator or Locator(), about, 0
        self._ranges: dict[Expression, Range] = {}

    def random(
        self,
        name: str,
        distribution: Distribution,
        dims: Dims = (),
        observed: ArrayLike | None = None,
        *,
        where: Expression | None = None,
        text: str,
        place: Place = _NOWHERE,
        note: str = "",
        formula: str = "",
    ) -> Random:
        """`name[dims] ~ distribution where condition`. NaN in `observed` is a missing cell."""
        for layer in distribution.layers:
            if layer.family.form_for(layer.arguments) is None:
                raise BadInput(f"`{name}` gives {layer.family.name} {listing(layer.arguments)}.", place)
            _refuse_stray_dims(name, layer.arguments.values(), (*dims, *layer.keywords.values()), place)
        self._claim(name, dims, place)
        lower, upper, integer = distribution.range(self._ranges)
        data = None if observed is None else np.asarray(observed, dtype=float)
        if data is not None and data.shape != shape_of(dims):
            raise BadInput(f"the data for `{name}` has the shape {data.shape}, not {shape_of(dims)}.", place)
        node = Variable(name, dims, (lower, upper), integer)
        variable = Random(node, distribution, text, place, data, note=note, formula=formula)
        if where is not None:
            self._refuse_unless_condition(
                where, text, place, "After `where`, write a comparison, such as `t > 1`."
            )
            variable, self._readings[name] = only_where(variable, where, self.gaps, self.locator)
        if data is not None:
            self.gaps.observed[name] = variable.value
        self._random[name] = variable
        return variable

    def copy(self) -> "ModelBuilder":
        """A builder on which statements can be tried."""
        other = copy(self)
        other._random, other._derived = dict(self._random), dict(self._derived)
        other._readings = dict(self._readings)
        return other

    def reading(self, name: str) -> Expression:
        """A random variable as other statements read it. It is its node, unless it has a `where`."""
        return self._readings.get(name, self._random[name].node)

    def potential(self, term: Expression, *, text: str, place: Place = _NOWHERE) -> Random:
        """Add `term`, summed over its cells, to the log density."""
        name = f"potential {1 + sum(variable.is_potential for variable in self._random.values())}"
        zeros = np.zeros(shape_of(term.dims))
        return self.random(
            name, Distribution(POTENTIAL, {"term": term}), term.dims, zeros, text=text, place=place
        )

    def derived(
        self,
        name: str,
        expression: Expression,
        over: Dim | None = None,
        *,
        text: str,
        place: Place = _NOWHERE,
    ) -> Derived:
        """`name[dims] = expression`. Its values are positions along `over`, if that is given."""
        dims = expression.dims
        self._claim(name, dims, place)
        if (is_gap := self.gaps.cells(expression, dims)).any():
            if over is not None and expression.varies:
                raise BadInput(f"the label `{name}` has no value{self.locator.cell(dims, is_gap)}.", place)
            expression = expression + Constant(np.where(is_gap, np.nan, 0), dims)
        self._derived[name] = Derived(
            name, expression, text, place, over, range_of(expression, self._ranges).integer
        )
        return self._derived[name]

    def require(self, condition: Expression, *, text: str, place: Place = _NOWHERE) -> None:
        """Restrict the joint prior to where `condition` holds in every cell."""
        hint = "Write a comparison, such as `require theta > 0.5`."
        self._refuse_unless_condition(condition, text, place, hint)
        self._requirements.append(Requirement(condition, text, place))

    def ask(self, question: Question, *, is_probability: bool = False) -> None:
        for expression in question.expressions:
            if expression.dims:
                dim = expression.dims[0]
                example = f'"{dim.labels[0]}"' if dim.is_text else dim.labels[0]
                hint = f"Select a label, as in `x[{example}]`, or make it a derived variable."
                raise BadInput(
                    f"`{question.text}` has an answer for each `{dim.name}`, not one.", question.place, hint
                )
        for condition in question.expressions[0 if is_probability else 1 :]:
            hint = "Write a comparison such as `theta > 0.5`, or ask for a mean with E(...)."
            self._refuse_unless_condition(condition, question.text, question.place, hint)
        self._questions.append(question)

    def draft(self, origin: Origin = _NO_ORIGIN) -> Model:
        """The statements so far, not yet checked against one another or the data."""
        random, derived, data = dict(self._random), dict(self._derived), dict(self.constants)
        requirements, questions = tuple(self._requirements), tuple(self._questions)
        return Model(random, derived, requirements, questions, data, origin, **self._about)

    def build(self, origin: Origin = _NO_ORIGIN) -> Model:
        """The checked model, with the `require` lines that its priors imply."""
        model = forgive_rounding(self.draft(origin))
        _refuse_clashing_names(model)
        refuse_unsteppable(model)
        validate(model, self.locator)
        return with_implied_requirements(model)

    def _claim(self, name: str, dims: Dims, place: Place) -> None:
        if name in self._random or name in self._derived:
            raise BadInput(f"`{name}` is already defined.", place, "Rename one.")
        self._cells += cell_count(dims)
        if self._cells > limits.MODEL_CELLS:
            raise BadInput(f"`{name}` takes the model past {limits.MODEL_CELLS:,} cells in all.", place)

    def _refuse_unless_condition(self, expression: Expression, text: str, place: Place, hint: str) -> None:
        lower, upper, integer = range_of(expression, self._ranges)
        if not (integer and lower >= 0 and upper <= 1):
            raise BadInput(f"`{text}` needs a condition, which is true or false.", place, hint)


def _refuse_stray_dims(name: str, right: Iterable[Expression], left: Dims, place: Place) -> None:
    for dim in (dim for expression in right for dim in expression.dims if dim not in left):
        raise BadInput(f"the right side of `{name}` varies along `{dim.name}`, but the left does not.", place)


def _refuse_clashing_names(model: Model) -> None:
    variables: list[Random | Derived] = [*model.random.values(), *model.derived.values()]
    taken = {dim.name for v in variables for dim in (*v.dims, v.over) if dim is not None}
    for variable in variables:
        is_observed = isinstance(variable, Random) and variable.observed is not None
        if variable.name in SAMPLE_DIMS or (variable.name in taken and not is_observed):
            problem = f"`{variable.name}` names both a variable and a dim of the results."
            raise BadInput(problem, variable.place, f"Rename the variable, say to `{variable.name}_value`.")

"""Map coordinates to a hidden series.

Its density is that of any other statement. But where the map to a step reads earlier ones, as it does if
the series is non-centred or its bounds follow the past, the steps must be placed in turn.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce

import numpy as np

from bayescheck.engines.pymc.marginalisation.ownership import Anchors
from bayescheck.engines.pymc.translation.scanning import scanned
from bayescheck.engines.pymc.translation.stepwise import Series, Stepwise
from bayescheck.engines.pymc.translation.supports import is_discrete, is_gaps
from bayescheck.engines.pymc.translation.tensors import Labelled, Translator, shared
from bayescheck.errors import NotApplicable
from bayescheck.graph import (
    Along,
    Constant,
    Dims,
    Expression,
    expand,
    merged_dims,
    substitute,
    variables_in,
    walk,
)
from bayescheck.graph.recursion import Recursion
from bayescheck.model import Model, Random
from bayescheck.model.loops import is_loop, time_of

CELLS_A_STEP = 25
"""A step of a scan and of its gradient takes about as long as this many cells elsewhere."""

type Placed = tuple[Labelled, Labelled | None]
"""An unknown's value, and the term that the map to it adds to the log density."""
type Place = Callable[[Random, Labelled, Dims, Translator], Placed]


def can_be_non_centred(variable: Random, model: Model) -> bool:
    """Not so the missing steps of a series, nor one that would tie together all the cells of a finite one."""
    return not is_gaps(variable) and not any(is_discrete(model.random[name]) for name in variable.parents)


def with_stand_ins(translate: Translator, names: Iterable[str]) -> Translator:
    """A translator for a transform that does not depend on these variables, though the parameters do."""
    return Translator(dict.fromkeys(names, Labelled(shared(np.zeros(())))) | translate.values)


class HiddenSeries:
    def __init__(self, model: Model, anchors: Anchors) -> None:
        self._model = model
        self.anchors = dict(anchors)
        """What the map to each unknown reads, with the past of a series replaced by all that it reads."""
        self._in_turn: dict[str, Stepwise] = {}
        for loop in model.loops:
            names = {variable.name for variable in loop}
            stepped = [v for v in loop if not names.isdisjoint(variables_in(*anchors.get(v.name, [])))]
            if gaps := next(filter(is_gaps, stepped), None):
                raise NotApplicable(f"the totals of the missing steps of `{gaps.name}` follow its past.")
            if stepped:
                stepwise = Stepwise(stepped, time_of([variable.whole or variable for variable in loop]))
                self._in_turn |= {variable.name: stepwise for variable in stepped}
                self.anchors |= {variable.name: _all_read(stepped, anchors) for variable in stepped}

    @property
    def cost(self) -> int:
        """Of the scans in one evaluation, in cells."""
        nodes = walk(part for statement in self._model.factors for part in statement.inputs)
        lengths = [len(node.dim) for node in nodes if isinstance(node, Recursion)]
        return CELLS_A_STEP * (sum(lengths) + sum(len(one.time) for one in self._in_turn.values()))

    def place(
        self, place: Place, pieces: Mapping[Random, Labelled], batch: Dims, translate: Translator
    ) -> dict[Random, Labelled]:
        """Give `translate` the values of one variable or loop, and return the terms that their maps add."""
        terms, stepped = {}, {v: piece for v, piece in pieces.items() if v.name in self._in_turn}
        for variable in (variable for variable in pieces if variable not in stepped):
            reader = (
                with_stand_ins(translate, [v.name for v in pieces]) if is_loop(list(pieces)) else translate
            )
            translate.values[variable.name], terms[variable] = place(
                variable, pieces[variable], batch, reader
            )
        if stepped:
            stepwise = self._in_turn[next(iter(stepped)).name]
            found = _placed_in_turn(stepwise, place, stepped, batch, translate)
            for variable in stepped:
                translate.values[variable.name], terms[variable] = (
                    found[variable.name],
                    found[_term(variable)],
                )
        return {variable: term for variable, term in terms.items() if term is not None}


def _placed_in_turn(
    stepwise: Stepwise, place: Place, pieces: Mapping[Random, Labelled], batch: Dims, translate: Translator
) -> dict[Series, Labelled]:
    extra = merged_dims(batch, *(translate(x).others(x.dims) for x in stepwise.inputs.values()))
    inputs = {name: translate(source) for name, source in stepwise.inputs.items()}
    inputs |= {f"piece of {variable.name}": piece for variable, piece in pieces.items()}
    outputs = {key: (*extra, *now.dims) for key, now in stepwise.now.items()}
    outputs |= {_term(x): (*extra, *x.plate) for x in stepwise.rules.values() if isinstance(x, Random)}

    def step(inner: Translator) -> dict[Series, Labelled]:
        results: dict[Series, Labelled] = {}
        for key, rule in stepwise.rules.items():
            if isinstance(rule, Random):
                results[key], term = place(rule, inner.values[f"piece of {key}"], batch, inner)
                results[_term(rule)] = term or inner(Constant(0))
            else:
                results[key] = inner(rule)
            inner.values[stepwise.now[key].name] = results[key]
        return results

    return scanned(step, stepwise.time, inputs, stepwise.pasts, outputs, translate)


def _term(variable: Random) -> str:
    return f"term of {variable.name}"


def _all_read(stepped: Sequence[Random], anchors: Anchors) -> list[Expression]:
    """A step depends on the others, and so on every cell of whatever any of them reads."""
    zeros = {variable.name: expand(Constant(0), variable.dims) for variable in stepped}
    parts = [substitute(part, zeros) for variable in stepped for part in anchors[variable.name]]
    return [reduce(partial(Along, "sum"), part.dims, part) for part in parts]

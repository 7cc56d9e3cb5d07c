"""Add the predictions and derived variables that follow from draws of the unknowns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bayescheck.engines.pymc.prediction.forward import draw
from bayescheck.engines.pymc.prediction.stepping import draw_loop
from bayescheck.engines.pymc.translation.compiling import evaluate
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.logscale import LogScale
from bayescheck.engines.pymc.translation.tensors import batch_of
from bayescheck.engines.pymc.underflow import (
    draw_digits,
    from_digits,
    has_lost_digits,
    is_positive,
    to_digits,
    with_digits,
)
from bayescheck.errors import quoted
from bayescheck.graph import Array, Dim, Expression, shape_of, slices, variables_in, widest
from bayescheck.model import Model, Random
from bayescheck.model.loops import in_turns, is_loop
from bayescheck.results.completion import too_large_to_keep
from bayescheck.results.posterior import Posterior


def with_consequences(model: Model, posterior: Posterior, rng: np.random.Generator) -> Posterior:
    """The posterior with draws of every reported variable that is small enough to keep."""
    draws = posterior.draws
    kept = model.reported.keys() - {*too_large_to_keep(model, draws.count), *draws.values}
    derived = {name: v.expression for name, v in model.derived.items() if name in kept}
    needed = model.ancestors([*kept - derived.keys(), *variables_in(*derived.values())])
    predicted = [variable for variable in model.predicted if variable.name in needed]
    roots = [*derived.values(), *(e for v in predicted for e in (v.node, *v.distribution.expressions))]
    nodes = {name: variable.node for name, variable in model.random.items()} | derived
    results = {name: np.empty((*shape_of(nodes[name].dims), draws.count)) for name in sorted(kept)}
    digits, pieces, spoilt = {**draws.logs, **draws.logits}, [], set[str]()
    for part in slices(draws.count, widest(roots)):
        batch = _Batch(model, batch_of(part.stop - part.start), _cut(draws.values, part), _cut(digits, part))
        for turn in in_turns(predicted):
            if is_loop(turn):
                batch.forecast(turn, rng)
            else:
                batch.predict(turn[0], rng)
        if derived:
            batch.derive(derived)
        for name, result in results.items():
            result[..., part] = batch.values[name]
        pieces += [(name, part, batch.digits[name]) for name in results if name in batch.digits]
        spoilt |= batch.spoilt
    for name, part, piece in pieces:
        if name not in digits:
            digits[name] = to_digits(nodes[name], results[name])
        digits[name][..., part] = piece
    draws = with_digits(replace(draws, values={**draws.values, **results}), digits, nodes)
    if not spoilt:
        return replace(posterior, draws=draws)
    names = quoted(sorted(spoilt))
    problem = f"Some draws of {names} are too near a bound, or too large, for a float: a prior is too vague."
    return replace(posterior, draws=draws, problems=(*posterior.problems, problem))


@dataclass
class _Batch:
    """As many draws as are computed at once, to which variables are added in turn."""

    model: Model
    dim: Dim
    values: dict[str, Array]
    digits: dict[str, Array]
    """The log or logit of each variable whose values have lost digits."""
    spoilt: set[str] = field(default_factory=set)
    """The variables whose digits are lost for good."""

    def predict(self, variable: Random, rng: np.random.Generator) -> None:
        name, node = variable.name, variable.node
        parents = {parent: self.values[parent] for parent in variable.parents}
        translated = Translated(variable, LogScale(self.model, parents, self.digits, self.dim), (self.dim,))
        drawn = self.values[name] = draw(translated, rng)
        if is_positive(variable) and not variable.support.mixed and has_lost_digits(node, drawn):
            if (exact := draw_digits(translated, rng)) is not None:
                self.values[name], self.digits[name] = from_digits(node, exact), exact
            drawn = to_digits(node, drawn) if exact is None else exact
        if not np.isfinite(drawn).all():
            self.spoilt.add(name)

    def forecast(self, loop: list[Random], rng: np.random.Generator) -> None:
        translate = LogScale(self.model, self.values, self.digits, self.dim)
        drawn = draw_loop(loop, translate, self.dim, partial(draw, rng=rng))
        self.values |= drawn
        self.spoilt |= {name for name, values in drawn.items() if not np.isfinite(values).all()}

    def derive(self, derived: Mapping[str, Expression]) -> None:
        translate = LogScale(self.model, self.values, self.digits, self.dim)
        outputs = [translate.full(translate(e), (*e.dims, self.dim)) for e in derived.values()]
        for (name, expression), values in zip(derived.items(), evaluate(outputs), strict=True):
            self.values[name] = values
            if self.digits.keys().isdisjoint(variables_in(expression)):
                continue
            exact = translate.digits(expression) if has_lost_digits(expression, values) else None
            if exact is not None:
                (self.digits[name],) = evaluate([translate.full(exact, (*expression.dims, self.dim))])
            elif not np.isfinite(values).all():
                self.spoilt.add(name)


def _cut(draws: Mapping[str, Array], part: slice) -> dict[str, Array]:
    return {name: x[..., part] for name, x in draws.items()}

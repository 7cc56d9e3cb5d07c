"""The derivation in words and tables, for `fit --explain`."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any

import numpy as np

from bayescheck.conjugacy.cells import Cells
from bayescheck.conjugacy.updates import ConjugateUpdate
from bayescheck.distributions.frozen import short_number
from bayescheck.engines.exact.beta_mixtures.expansion import BetaMixtureExpansion, Sum
from bayescheck.engines.exact.enumeration.colouring import JointStates
from bayescheck.engines.exact.enumeration.factors import BlockFactor
from bayescheck.engines.exact.enumeration.network import Network
from bayescheck.errors import quoted
from bayescheck.graph import Array
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values
from bayescheck.results.figures import cell_keys
from bayescheck.results.posterior import Step

_MOST_ROWS = 12
_MOST_SHOWN = 6


@dataclass(frozen=True)
class Derivation:
    """Call it for the steps of the derivation. It pickles as those, without the solved network."""

    network: Network
    expansions: Sequence[BetaMixtureExpansion]
    log_evidence: float | None

    def __call__(self) -> list[Step]:
        network, evidence = self.network, self.log_evidence
        steps = [_conjugate(network, factor) for factor in network.blocks[:_MOST_ROWS]]
        steps += [step for expansion in self.expansions for step in _expanded(expansion)]
        steps += islice(_finite(network, evidence), _MOST_SHOWN)
        if (more := Cells(network.finite).count - _MOST_SHOWN) > 0:
            steps.append(Step(f"The other {more:,} finite unknowns are found in the same way."))
        if not network.model.unknowns:
            steps.append(Step("No data bears on any unknown, so each posterior is the prior."))
        if evidence is not None and network.model.observed:
            text = f"The evidence, P(data), is {_from_log(evidence)}; its logarithm is {evidence:.4f}."
            steps.append(Step(text))
        return steps

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (list, self())


def _keys(cells: Cells) -> list[str]:
    return [key for name, variable in cells.variables.items() for key in cell_keys(name, variable.dims)]


def _from_log(logarithm: float) -> str:
    """Four digits of a number that may be too small for a float."""
    if not math.isfinite(logarithm) or abs(logarithm) < 600:
        return f"{math.exp(logarithm):.4g}"
    exponent, rest = divmod(logarithm / math.log(10), 1)
    return f"{10**rest:.4g}e{exponent:.0f}"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> tuple[tuple[str, ...], ...]:
    more = [(f"({total - len(rows):,} more)", *[""] * (len(header) - 1))] if total > len(rows) else []
    return tuple(map(tuple, [header, *rows, *more]))


def _conjugate(network: Network, factor: BlockFactor) -> Step:
    block, weights = factor.block, network.weights_of(factor)
    keys, places = _keys(block.cells), weights.argmax(axis=1)[factor.table_of_cell][:_MOST_ROWS].tolist()
    data = quoted(dict.fromkeys(child.text for child in block.group.children), 3)
    rows: list[Sequence[str]] = []
    if block.gaussian is not None:
        text = (
            f"A linear regression gives {quoted(block.gaussian.cells.slices)}, from {data}. Precisions add, "
            "and the posterior mean weighs each row, priors included, by its precision."
        )
        if block.update is not None:
            text += " The variance gains half a count and half a squared residual from each observation."
        header = ["unknown", "prior", "posterior"]
        for cell, place in enumerate(places):
            owner = block.cells.owner(cell)
            frozen = factor.conditional.distributions.get(owner.name)
            row = cell - block.cells.slices[owner.name].start
            form = frozen.mapped(itemgetter((row, place))).names()[0] if frozen else ""
            rows.append((keys[cell], owner.text.partition("~")[2].strip(), form))
    else:
        assert block.update is not None
        rule, header = block.update.rule, ["unknown", "prior", "update", "posterior"]
        text = f"The {rule.family.name} prior of {quoted(block.names)} is conjugate to {data}. {rule.words}"
        for place, cells in groupby(range(len(places)), places.__getitem__):
            arithmetic = _arithmetic(block.update, factor.states.values(block.held, place, place + 1), cells)
            rows += [(keys[cell], *parts) for cell, parts in arithmetic]
    if block.held:
        text += (
            f" That holds for each state of {quoted(block.held)}, and the posterior mixes the results by the "
            "states' probabilities. In the likeliest state:"
        )
    return Step(text, _table(header, rows, len(keys)))


def _arithmetic(
    update: ConjugateUpdate, values: Values, cells: Iterable[int]
) -> Iterator[tuple[int, list[str]]]:
    """For each cell: the prior, the sums that update it, and the posterior."""
    rule, prior = update.rule, update.prior(values)
    gains, posterior = list(update.gains(values)), update.posterior(prior, values)
    shape = "a = {}" if rule.family.event_rank else rule.family.name + "({})"
    for cell in cells:
        sums = []
        for position, name in enumerate(rule.parameters):
            added = [gain[position][cell, 0] for gain in gains if gain[position][cell, 0]] or [0]
            shown = added if len(added) <= _MOST_SHOWN or name == rule.keeps_largest else [sum(added)]
            numbers = [short_number(term) for term in (prior[position][cell, 0], *shown)]
            sums.append(f"max({', '.join(numbers)})" if name == rule.keeps_largest else " + ".join(numbers))
        before, after = ([short_number(array[cell, 0]) for array in arrays] for arrays in (prior, posterior))
        yield cell, [shape.format(", ".join(parts)) for parts in (before, sums, after)]


def _expanded(expansion: BetaMixtureExpansion) -> Iterator[Step]:
    keys, sums = _keys(expansion.cells), [*expansion.kinds, *expansion.sums]
    hidden = f"With {quoted(expansion.hidden.cells.slices)} summed out, the" if expansion.hidden else "The"
    rows = [(_formula(one, keys), f"{one.count:,}") for one in sums[:_MOST_ROWS]]
    yield Step(
        f"{hidden} likelihood of {quoted(expansion.cells.slices)} has factors that are sums of products of "
        "x and 1 - x.",
        _table(("factor", "power"), rows, len(sums)),
    )
    terms = sum(len(mixture.terms) for _, mixture in expansion.mixtures)
    shapes = zip(keys[:_MOST_ROWS], expansion.shapes, strict=False)
    rows = [(key, f"Beta({short_number(a)}, {short_number(b)})") for key, (a, b) in shapes]
    yield Step(
        f"Multiplied out, they give {terms:,} terms. Each term's powers add to the shapes below, "
        "which hold the priors and all conjugate data, so the posterior is a mixture of products of Betas.",
        _table(("unknown", "before the split"), rows, len(keys)),
    )


def _formula(one: Sum, keys: list[str]) -> str:
    terms = []
    for term, logarithm in enumerate(one.terms.logs[:_MOST_SHOWN]):
        factors = [] if abs(logarithm) < 1e-12 else [_from_log(logarithm)]
        for cell, pair in zip(one.cells, one.terms.powers[..., term], strict=True):
            bases = zip((keys[cell], f"(1 - {keys[cell]})"), pair, strict=True)
            factors += [base if power == 1 else f"{base} ** {power}" for base, power in bases if power]
        terms.append(" * ".join(factors) or "1")
    return " + ".join(terms + ["..."] * (len(one.terms) > _MOST_SHOWN))


def _finite(network: Network, log_evidence: float | None) -> Iterator[Step]:
    for variable in network.finite:
        prior, own = network.prior([variable.name]), network.cells.slices[variable.name]
        for cell, key in enumerate(cell_keys(variable.name, variable.dims), own.start):
            states = JointStates(network.cells, np.array([[cell]]), 1)
            before = None if prior is None or log_evidence is None else prior.probabilities(states)
            after = network.probabilities(states)[0]
            yield _bayes_table(variable, key, None if before is None else before[0], after, log_evidence or 0)


@np.errstate(divide="ignore", invalid="ignore")
def _bayes_table(
    variable: Random, key: str, prior: Array | None, posterior: Array, log_evidence: float
) -> Step:
    shown = np.sort(np.argsort(-posterior, kind="stable")[:_MOST_ROWS])
    over = variable.over
    labels = map(str, over.labels[shown]) if over else map(short_number, variable.values[shown])
    columns = {"posterior": np.log(posterior)}
    text = f"`{key}` is enumerated, with all other unknowns summed or integrated out."
    if prior is not None:
        log_prior, product = np.log(prior), columns["posterior"] + log_evidence
        columns = {"prior": log_prior, "likelihood": product - log_prior, "product": product} | columns
        text = (
            f"Bayes' rule for `{key}`: the posterior is prior times likelihood, over the sum of those "
            f"products, {_from_log(log_evidence)}."
        )
    cells = [["" if math.isnan(x) else _from_log(x) for x in column[shown]] for column in columns.values()]
    return Step(text, _table((key, *columns), list(zip(labels, *cells, strict=True)), len(posterior)))

"""The derivation in words and tables, for `fit --explain`."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from bayescheck.engines.exact.cells import Cells, quoted
from bayescheck.engines.exact.factors import BlockFactor
from bayescheck.engines.exact.laws import written
from bayescheck.engines.exact.network import Network
from bayescheck.engines.exact.splits import Splits, Sum
from bayescheck.engines.exact.states import domain
from bayescheck.engines.exact.sweeps import Sweep
from bayescheck.engines.exact.updates import Update
from bayescheck.errors import listing
from bayescheck.expressions import Array
from bayescheck.model import Random
from bayescheck.numeric.evaluate import Values
from bayescheck.results.figures import cell_keys
from bayescheck.results.posterior import Step

_MOST_ROWS = 12
_MOST_SHOWN = 6


def derivation(network: Network, splits: Sequence[Splits], log_evidence: float | None) -> list[Step]:
    steps = [step for factor in network.blocks[:_MOST_ROWS] for step in _conjugate(network, factor)]
    steps += [step for part in splits for step in _split(part)]
    steps += islice(_finite(network, log_evidence), _MOST_SHOWN)
    if (more := sum(len(_keys(Cells([v]))) for v in network.finite) - _MOST_SHOWN) > 0:
        steps.append(Step(f"The other {more:,} finite unknowns are found in the same way."))
    if not network.model.unknowns:
        steps.append(Step("No data bears on any unknown, so each posterior is the prior."))
    if log_evidence is not None and network.model.observed:
        steps.append(
            Step(f"The evidence, P(data), is {_from_log(log_evidence)}; its logarithm is {log_evidence:.4f}.")
        )
    return steps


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


def _conjugate(network: Network, factor: BlockFactor) -> Iterator[Step]:
    block = factor.block
    given = f"Given {quoted(block.held)}, " if block.held else ""
    data = listing(dict.fromkeys(f"`{child.text}`" for child in block.group.children), 3)
    weights = network.posterior.probabilities(factor.sweep)
    assert weights is not None
    places = weights.argmax(axis=1)[factor.table_of_cell][:_MOST_ROWS]
    mixed = (
        " The posterior mixes these by the probabilities below; this is the likeliest part." if given else ""
    )
    if block.gaussian is not None:
        joint = (
            " The variance gains half a count and half a squared residual from each row."
            if block.update
            else ""
        )
        text = (
            f"{given}{quoted(block.gaussian.cells.slices)} can be solved as a linear regression, from {data}. "
            "Precisions add, and the posterior mean weighs each row, priors included, by its precision."
        )
        laws = (factor.conditional.laws[name] for name in block.cells.slices)
        cells = islice(((law, row) for law in laws for row in range(law.shape[0])), _MOST_ROWS)
        forms = [
            law.mapped(lambda x, at=(row, place): x[at]).names()[0]
            for (law, row), place in zip(cells, places, strict=True)
        ]  # type: ignore[misc]
        priors = [block.cells.owner(cell).text.partition("~")[2].strip() for cell in range(len(forms))]
        rows = list(zip(_keys(block.cells), priors, forms, strict=False))
        yield Step(text + joint + mixed, _table(("unknown", "prior", "posterior"), rows, block.cells.count))
    elif block.update is not None:
        rule = block.update.rule
        text = f"{given}{quoted(block.names)}: the {rule.family} prior is conjugate to {data}. {rule.words}{mixed}"
        keys = _keys(block.cells)
        rows = [
            (key, *_arithmetic(block.update, factor.sweep.values(block.held, place, place + 1), cell))
            for cell, (key, place) in enumerate(zip(keys, places, strict=False))
        ]
        yield Step(text, _table(("unknown", "prior", "update", "posterior"), rows, len(keys)))


def _arithmetic(update: Update, values: Values, cell: int) -> list[str]:
    rule, prior = update.rule, update.prior(values)
    gains = [gain for _, gain in update.gains(values)]
    sums = []
    for position, name in enumerate(rule.parameters):
        terms = [prior[position][cell, 0], *(gain[position][cell, 0] for gain in gains)]
        numbers = [written(term) for term in terms if term] + ["0"] * (not any(terms[1:]))
        sums.append(f"max({', '.join(numbers)})" if name == rule.keeps_largest else " + ".join(numbers))
    posterior = update.posterior(prior, values)
    inside = [
        [written(array[cell, 0]) for array in prior],
        sums,
        [written(array[cell, 0]) for array in posterior],
    ]
    shape = "a = {}" if rule.family == "Dirichlet" else rule.family + "({})"
    return [shape.format(", ".join(parts)) for parts in inside]


def _split(splits: Splits) -> Iterator[Step]:
    keys, sums = _keys(splits.cells), [*splits.kinds, *splits.sums]
    hidden = f"With {quoted(splits.hidden.cells.slices)} summed out, the" if splits.hidden else "The"
    rows = [(_formula(one, keys), f"{one.count:,}") for one in sums[:_MOST_ROWS]]
    yield Step(
        f"{hidden} likelihood of {quoted(splits.cells.slices)} has factors that are sums of products of "
        "x and 1 - x.",
        _table(("factor", "power"), rows, len(sums)),
    )
    terms = sum(len(mixture.terms) for _, mixture in splits.mixtures)
    rows = [
        (key, "Beta({}, {})".format(*map(written, ab)))
        for key, ab in zip(keys[:_MOST_ROWS], splits.shapes, strict=False)
    ]
    yield Step(
        f"Multiplied out, they give {terms:,} terms. Each term's powers add to the shapes below, which hold the "
        "priors and all conjugate data, so the posterior is a mixture of products of Betas.",
        _table(("unknown", "before the split"), rows, len(keys)),
    )


def _formula(one: Sum, keys: list[str]) -> str:
    terms = []
    for logarithm, powers in islice(
        zip(one.terms.logs, np.moveaxis(one.terms.powers, -1, 0), strict=True), _MOST_SHOWN
    ):
        factors = [] if abs(logarithm) < 1e-12 else [_from_log(logarithm)]
        for cell, pair in zip(one.cells, powers, strict=True):
            bases = zip((keys[cell], f"(1 - {keys[cell]})"), pair, strict=True)
            factors += [base if power == 1 else f"{base} ** {power}" for base, power in bases if power]
        terms.append(" * ".join(factors) or "1")
    return " + ".join(terms + ["..."] * (len(one.terms) > _MOST_SHOWN))


def _finite(network: Network, log_evidence: float | None) -> Iterator[Step]:
    for variable in network.finite:
        prior, own = network.prior([variable.name]), network.cells.slices[variable.name]
        for cell, key in enumerate(cell_keys(variable.name, variable.dims), own.start):
            sweep = Sweep(network.cells, np.array([[cell]]), 1)
            before = None if prior is None or log_evidence is None else prior.probabilities(sweep)
            after = network.probabilities(sweep)[0]
            yield _bayes_table(variable, key, None if before is None else before[0], after, log_evidence or 0)


@np.errstate(divide="ignore", invalid="ignore")
def _bayes_table(
    variable: Random, key: str, prior: Array | None, posterior: Array, log_evidence: float
) -> Step:
    shown = np.sort(np.argsort(-posterior, kind="stable")[:_MOST_ROWS])
    over = variable.over
    labels = (
        [str(over.labels[state]) for state in shown] if over else list(map(written, domain(variable)[shown]))
    )
    columns = {"posterior": np.log(posterior)}
    text = f"`{key}` is enumerated, with all other unknowns summed or integrated out."
    if prior is not None:
        product = columns["posterior"] + log_evidence
        columns = {
            "prior": np.log(prior),
            "likelihood": product - np.log(prior),
            "product": product,
        } | columns
        text = (
            f"Bayes' rule for `{key}`: the posterior is prior times likelihood, over the sum of those products, "
            f"{_from_log(log_evidence)}."
        )
    cells = [["" if math.isnan(x) else _from_log(x) for x in column[shown]] for column in columns.values()]
    return Step(text, _table((key, *columns), list(zip(labels, *cells, strict=True)), len(posterior)))

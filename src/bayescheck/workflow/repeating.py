"""Feed batches that are given as data, such as `flips=10, heads=7` and then `flips=20, heads=9`.

Each batch repeats the statements that it observes, with its own data, and all batches share the unknowns.
Adding the counts up would do for a Binomial. This also serves a second test result, or another sample mean.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayescheck.building.implied import with_implied_requirements
from bayescheck.errors import BadInput, format_number, quoted
from bayescheck.frontends.spec.loading import Spec
from bayescheck.graph import Dim, Expression, Variable, fold, shape_of, variables_in, walk
from bayescheck.model import Derived, Model, Random
from bayescheck.workflow.feeding import Feed, feed_in_order
from bayescheck.workflow.plain_data import spec_of
from bayescheck.workflow.series import located

MOST_BATCHES = 100
"""Each batch adds statements to every later fit, where a table's rows add only cells."""

type Batch = Mapping[str, Any]


def feed_batches(model: Model, batches: Sequence[Batch]) -> Feed:
    if not isinstance(batches, Sequence) or not batches or not all(isinstance(b, Mapping) for b in batches):
        hint = 'Write [{"flips": 10, "heads": 7}, {"flips": 20, "heads": 9}].'
        raise BadInput("`batches` must be a list with a dict of data for each batch.", hint=hint)
    if len(batches) > MOST_BATCHES:
        problem = f"there are {len(batches):,} batches, and the limit is {MOST_BATCHES}."
        raise BadInput(problem, hint="Put them in the rows of a table, and feed those.")
    spec = spec_of(model)
    labels = [_label(batch, number) for number, batch in enumerate(batches, 1)]
    models = [_with_batch(model, batch, number) for number, batch in enumerate(batches, 1)]
    fed = [_fed(own, batch, label) for own, batch, label in zip(models, batches, labels, strict=True)]
    names = [name for batch in batches for name in _names(batch)]
    if len(set(names)) == len(names):
        merged = model.with_data(**{key: value for batch in batches for key, value in batch.items()})
        feed = feed_in_order(merged, {name: n for n, own in enumerate(fed) for name in own}, labels)
    else:
        _refuse_unshared(model, spec, fed, set(names))
        feed = _repeated(model, models, fed, labels)
    replaced = quoted(v for v in model.observed if any(v.name in own for own in fed))
    note = f"The batches take the place of the spec's own {replaced}."
    return replace(feed, notes=(note, *feed.notes)) if replaced else feed


def _names(batch: Batch) -> list[str]:
    return [key.partition("[")[0].strip() for key in batch]


def _label(batch: Batch, number: int) -> str:
    def shown(value: Any) -> str:
        if np.ndim(value) == 1 and len(value) <= 6:
            return f"[{', '.join(map(shown, value))}]"
        if np.ndim(value):
            return f"(batch {number})"
        return format_number(value) if isinstance(value, float) else str(value)

    return ", ".join(f"{key}={shown(value)}" for key, value in batch.items())


def _with_batch(model: Model, batch: Batch, number: int) -> Model:
    with located(f"in batch {number}"):
        return model.with_data(**batch)


def _fed(model: Model, batch: Batch, label: str) -> list[str]:
    """The variables that a batch observes, by name or through a table."""
    names, document = set(_names(batch)), spec_of(model).document
    for line in document.statements:
        if line.formula is not None and names.intersection(document.inputs_of(line.formula.body)):
            names.add(line.name)
    fed = [v.name for v in model.observed if v.name in names or any(dim.name in names for dim in v.dims)]
    if not fed:
        observed = [variable.name for variable in model.observed]
        hint = f"Give `{observed[0]}` in it too." if observed else "Name a random variable in it."
        raise BadInput(f"the batch `{label}` observes nothing.", hint=hint)
    return fed


def _refuse_unshared(model: Model, spec: Spec, fed: list[list[str]], given: set[str]) -> None:
    """Whatever else the batches depend on must be one and the same for them all."""
    repeated = {name for own in fed for name in own}
    for own in fed:
        for name in own:
            if absent := repeated.intersection(model.random[name].parents).difference(own):
                raise BadInput(f"a batch gives `{name}` without `{min(absent)}`, which it depends on.")
    rows = {dim.name for name in repeated for dim in model.random[name].plate} - spec.document.dims.keys()
    columns = {name for dim in given & spec.tables.keys() for name in spec.tables[dim].columns}
    labelled = {
        dim.name for v in model.random.values() for dim in (*v.dims, v.distribution.dim, v.labels) if dim
    }
    changed = repeated | ((given | columns) - labelled)
    shared = model.ancestors([*repeated, *(v.name for v in model.observed)]) - repeated
    hint = "Put the batches in the rows of a table, and feed those."
    for statement in spec.document.statements:
        if statement.kind != "require" and statement.name not in shared:
            continue
        if inputs := changed.intersection(spec.document.inputs_of(*statement.parts)):
            problem = f"`{statement.text}` holds for all batches, so it cannot use their `{min(inputs)}`."
            raise BadInput(problem, statement.place, hint)
        if along := rows.intersection(statement.dims):
            problem = f"`{statement.name}` lies along `{min(along)}`, which may be new in each batch."
            raise BadInput(problem, statement.place, f"{hint} If they share its labels, list them in `dims`.")


def _repeated(model: Model, models: list[Model], fed: list[list[str]], labels: list[str]) -> Feed:
    names = list(dict.fromkeys(name for own in fed for name in own))
    base = model.with_observations({n: np.full(shape_of(model.random[n].dims), np.nan) for n in names})
    copies = [_Copier(base, models[n], n + 1).copy(own) for n, own in enumerate(fed)]

    def seen(step: int) -> dict[str, Random]:
        return {**base.random, **{v.name: v for own in copies[:step] for v in own}}

    # All steps share one prior, under which the parameters of every batch are valid.
    whole = with_implied_requirements(replace(base, random=seen(len(copies))))

    def after(step: int) -> Model:
        random = seen(step)
        lines = [line for line in whole.requirements if random.keys() >= set(variables_in(line.condition))]
        return replace(base, random=random, requirements=tuple(lines))

    notes = list(feed_in_order(base, dict.fromkeys(names, 0), ()).notes)
    users = [part for question in model.questions for part in question.expressions]
    users += [v.expression for v in base.reported.values() if isinstance(v, Derived)]
    users += [part for variable in base.unobserved for part in variable.distribution.expressions]
    used = [name for name in variables_in(*users) if name in names]
    notes += [
        f"Where a question or a prediction uses `{name}`, it stands for one more batch." for name in used
    ]
    if any(base.random[name].distribution.base.family.without_replacement for name in names):
        notes.append("Each batch is drawn from the whole population, as if those before it were put back.")
    return Feed(after(0), tuple(labels), after, tuple(notes))


class _Copier:
    """Move one batch's statements into the base model. Each build of a spec has dims and nodes of its own."""

    def __init__(self, base: Model, own: Model, number: int) -> None:
        self._base, self._own, self._number = base, own, number
        roots = [part for v in base.random.values() for part in (v.node, *v.distribution.expressions)]
        self._known = {dim.name: dim for node in walk(roots) for dim in node.dims}
        self._dims: dict[Dim, Dim] = {}
        self._nodes: dict[str, Variable] = {}

    def copy(self, names: list[str]) -> list[Random]:
        variables = [self._own.random[name] for name in names]
        for old in (variable.node for variable in variables):  # All at first, as a series reads itself.
            dims = tuple(map(self._dim, old.dims))
            self._nodes[old.name] = Variable(
                f"{old.name} (batch {self._number})", dims, old.span, old.integer
            )
        moved = partial(fold, visit=self._moved, memo={})
        return [
            replace(
                v,
                node=self._nodes[v.name],
                distribution=v.distribution.mapped(moved, self._dim),
                where=v.where and replace(v.where, condition=moved(v.where.condition)),
            )
            for v in variables
        ]

    def _dim(self, dim: Dim) -> Dim:
        if dim not in self._dims:
            known = self._known.get(dim.name)
            is_same = known is not None and np.array_equal(known.labels, dim.labels)
            own = Dim(f"{dim.name}_{self._number}", dim.labels, dim.twin_of and self._dim(dim.twin_of))
            self._dims[dim] = known if known and is_same else own
        return self._dims[dim]

    def _moved(self, node: Expression, children: list[Expression]) -> Expression:
        if isinstance(node, Variable):
            return self._nodes[node.name] if node.name in self._nodes else self._shared(node)
        return node.with_children(children, self._dim)

    def _shared(self, node: Variable) -> Variable:
        shared = self._base.random[node.name]
        mine = self._own.random[node.name]
        for own, dim in zip((*node.dims, mine.over), (*shared.dims, shared.over), strict=True):
            if own and dim and self._dim(own) is not dim:
                problem = (
                    f"batch {self._number} has other labels for `{dim.name}`, which `{node.name}` lies along."
                )
                raise BadInput(problem, shared.place, f"List all labels of `{dim.name}` under `dims`.")
        return shared.node

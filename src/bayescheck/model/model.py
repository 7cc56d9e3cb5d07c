"""A whole model, and the roles that its variables play."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from html import escape
from typing import Any, Protocol

import numpy as np

from bayescheck.graph import Array, Constant, Expression, dependence_on, variables_in
from bayescheck.model.gaps import decide
from bayescheck.model.loops import in_turns, is_loop
from bayescheck.model.statements import Derived, Question, Random, Requirement


class Origin(Protocol):
    """What a model was built from, which can build it again with other data."""

    @property
    def text(self) -> str: ...

    @property
    def files(self) -> tuple[str, ...]:
        """The files that were read."""

    def with_data(self, data: Mapping[str, Any]) -> "Model": ...


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A Bayesian model with its data. It never changes. Make one with `load`, `parse` or `from_pymc`."""

    random: Mapping[str, Random]
    """Parents come before their children, unless they are read only at earlier steps."""
    derived: Mapping[str, Derived]
    requirements: tuple[Requirement, ...]
    questions: tuple[Question, ...]
    data: Mapping[str, Constant]
    """The numeric data that is not an observation."""
    origin: Origin = field(repr=False)
    title: str = ""
    description: str = ""
    source: str = ""

    def with_data(self, /, **data: Any) -> "Model":
        """A copy with other data.

        Parameters
        ----------
        **data
            Numbers, labels, arrays, or a DataFrame or path for a table's dim. `None` removes a value, so
            that an observed variable is predicted instead.

        Examples
        --------
        >>> bc.load("models/coin.yaml").with_data(heads=None).observed
        ()
        """
        return self.origin.with_data(data)

    def with_observations(self, observations: Mapping[str, Array | None]) -> "Model":
        """A copy whose random variables have other data, already encoded, of their own shape."""
        random: dict[str, Random] = {}
        for name, variable in self.random.items():
            observed, where = observations.get(name, variable.observed), variable.where
            if where is not None and observed is not None:
                known = {other: random[other].value for other in variables_in(where.condition)}
                where = replace(where, holds=decide(where.condition, known, variable.plate)[0])
                observed = variable.within(where.holds, observed)
            is_same = observed is variable.observed
            random[name] = variable if is_same else replace(variable, observed=observed, where=where)
        return replace(self, random=random)

    def with_simulated(self, data: Mapping[str, Array]) -> "Model":
        """A copy with drawn data. Missing cells stay so, unless all were, or other data chooses the cells."""
        observations = {}
        for variable in self.observed:
            assert variable.observed is not None
            values = data.get(variable.name, np.nan_to_num(variable.observed))
            keeps_gaps = variable.has_data and not (variable.where and variable.where.condition.varies)
            observations[variable.name] = np.where(variable.is_missing & keeps_gaps, np.nan, values)
        return self.with_observations(observations)

    def mapped(self, change: Callable[[Expression], Expression]) -> "Model":
        """A copy with `change` applied to every expression."""
        return replace(
            self,
            random={
                n: replace(v, distribution=v.distribution.mapped(change)) for n, v in self.random.items()
            },
            derived={n: replace(v, expression=change(v.expression)) for n, v in self.derived.items()},
            requirements=tuple(replace(r, condition=change(r.condition)) for r in self.requirements),
            questions=tuple(question.mapped(change) for question in self.questions),
        )

    def ancestors(self, names: Iterable[str]) -> set[str]:
        """The given random variables and all that they depend on."""
        found = set(pending := list(names))
        for variable in filter(None, map(self.random.get, pending)):
            pending += [parent for parent in variable.parents if parent not in found]
            found.update(variable.parents)
        return found

    @cached_property
    def loops(self) -> list[list[Random]]:
        """Each set of random variables that depend on their own past."""
        return list(filter(is_loop, in_turns(self.random.values())))

    @cached_property
    def looped(self) -> frozenset[str]:
        return frozenset(variable.name for loop in self.loops for variable in loop)

    @cached_property
    def observed(self) -> tuple[Random, ...]:
        return tuple(variable for variable in self.random.values() if variable.observed is not None)

    @cached_property
    def measured(self) -> tuple[Random, ...]:
        """The observed variables that users know as such: all but the potentials."""
        return tuple(variable for variable in self.observed if not variable.is_potential)

    @property
    def opaque_observations(self) -> tuple[str, ...]:
        """The observed variables of a PyMC model whose densities are potentials here."""
        return ()

    @cached_property
    def potentials(self) -> tuple[Random, ...]:
        return tuple(variable for variable in self.observed if variable.is_potential)

    @property
    def constants(self) -> dict[str, Constant]:
        """`data`, and the values that observed variables have outside their `where`."""
        outside = {
            f"{v.name}_elsewhere": Constant(v.where.elsewhere, v.dims) for v in self.observed if v.where
        }
        return {**{name: x for name, x in outside.items() if not np.isnan(x.value).all()}, **self.data}

    @cached_property
    def unobserved(self) -> tuple[Random, ...]:
        return tuple(variable for variable in self.random.values() if variable.observed is None)

    @cached_property
    def restricted(self) -> frozenset[str]:
        """The random variables whose prior a `require` changes: those that it reads, and their ancestors."""
        return frozenset(self.ancestors(variables_in(*(line.condition for line in self.requirements))))

    @property
    def why_no_evidence(self) -> str:
        """Why the restricted prior cannot be renormalised, if so. Ask before the model is prepared."""
        for potential in self.potentials:
            return f"`{potential.text}` need not be normalised"
        observed = {name for name in self.restricted if self.random[name].has_data}
        for line in self.requirements if observed else ():
            if read := observed & self.ancestors(variables_in(line.condition)):
                return f"`{line.text}` depends on the observed variable `{min(read)}`"
        return ""

    @property
    def notes(self) -> tuple[str, ...]:
        """A sentence for each `require` line that is implied, not written."""
        return tuple(dict.fromkeys(line.note for line in self.requirements if line.note))

    @cached_property
    def unknowns(self) -> tuple[Random, ...]:
        """The unobserved variables that data or a `require` bears on: what an engine must infer."""
        informed = self.restricted | self.ancestors(variable.name for variable in self.observed)
        return tuple(variable for variable in self.unobserved if variable.name in informed)

    @property
    def factors(self) -> list[Random | Requirement]:
        """The statements whose densities multiply to the unnormalised posterior."""
        return [*self.unknowns, *self.observed, *self.requirements]

    @cached_property
    def predicted(self) -> tuple[Random, ...]:
        """The other unobserved variables, which can be drawn forward afterwards."""
        unknowns = set(self.unknowns)
        return tuple(variable for variable in self.unobserved if variable not in unknowns)

    @cached_property
    def reported(self) -> dict[str, Random | Derived]:
        """Every unobserved variable that is not a constant, in the order of the spec."""
        varies = dependence_on(variable.name for variable in self.unobserved)
        derived = [variable for variable in self.derived.values() if varies(variable.expression)]
        variables: list[Random | Derived] = [*self.unobserved, *derived]
        return {v.name: v for v in sorted(variables, key=lambda variable: variable.place.line or 0)}

    @property
    def is_proper(self) -> bool:
        return all(variable.is_proper for variable in self.random.values())

    @property
    def statements(self) -> list[str]:
        lines: list[Random | Derived | Requirement]
        lines = [*self.random.values(), *self.derived.values(), *self.requirements]
        formulas = {variable.text: variable.formula for variable in self.random.values()}
        texts = (line.text for line in sorted(lines, key=lambda line: line.place.line or 0))
        return list(dict.fromkeys(each for text in texts for each in (formulas.get(text), text) if each))

    def __repr__(self) -> str:
        observed = ", ".join([*(v.name for v in self.measured), *self.opaque_observations]) or "nothing"
        return "\n  ".join([f"Model: {self.title}".rstrip(": "), *self.statements, f"observed: {observed}"])

    def _repr_html_(self) -> str:
        """Each statement beside its role, for Jupyter."""
        roles = {variable.text: "derived" for variable in self.derived.values()}
        for role, group in {
            "unknown": self.unknowns,
            "predicted": self.predicted,
            "observed": self.measured,
        }.items():
            roles |= {v.text: f"{role}, {v.note}" if v.note else role for v in group}
        cell = '<td style="text-align: left">'
        rows = "".join(
            f"<tr>{cell}<code>{escape(line)}</code></td>{cell}{escape(roles.get(line, ''))}</td></tr>"
            for line in self.statements
        )
        # The classes stop Jupyter from reading dollar signs as mathematics.
        title = f"<strong>{escape(self.title)}</strong>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}<table>{rows}</table></div>'

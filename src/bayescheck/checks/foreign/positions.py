"""The ways to read positions that someone's draws give in place of labels.

`rate.1` may be the model's first label, or the first in sorted order, as R's `factor` has it. The value 2 of
a Categorical may be its second label or its third. The draws do not say which.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bayescheck.errors import listing
from bayescheck.graph import Array, Dim
from bayescheck.tables.cells import as_text, label_key

_MOST_READINGS = 256


@dataclass(frozen=True, eq=False)
class Order:
    """The labels of a dim, in an order in which someone may have numbered them."""

    name: str
    positions: Array
    """The model's position for each of theirs."""
    is_documented: bool
    """Whether users are told that their draws are read so. Any other order is a guess."""


@dataclass(frozen=True)
class Base:
    """How the values of a variable stand for the labels of `dim`."""

    dim: Dim
    first: int | None
    """The position of the first label, or None if the values are the labels themselves."""


@dataclass(frozen=True)
class Reading:
    orders: dict[Dim, Order]
    bases: dict[str, Base]


@dataclass
class Numbering:
    """Every place in someone's draws that is numbered and not labelled."""

    first_seen: Callable[[Dim], Array | None]
    """The positions of a dim's labels in the order in which its column first has them, if it has them all."""
    axes: dict[str, dict[int, Dim]] = field(default_factory=dict)
    """The numbered axes of each variable."""
    indices: dict[Dim, list[str]] = field(default_factory=dict)
    """What the draws call the positions along each dim, if they call them anything."""
    bases: dict[str, list[Base]] = field(default_factory=dict)
    """The possible bases of each variable whose values stand for labels, with the documented one first."""

    def add_axis(self, name: str, axis: int, dim: Dim, indices: Sequence[object] | None) -> None:
        self.axes.setdefault(name, {})[axis] = dim
        if indices is not None:
            self.indices.setdefault(dim, list(map(as_text, indices)))

    def readings(self) -> list[Reading]:
        """The ways to read the positions. The first is the one to take if nothing speaks for another."""
        dims = [dim for axes in self.axes.values() for dim in axes.values()]
        dims += [base.dim for bases in self.bases.values() for base in bases if base.first is not None]
        orders = {dim: _orders(dim, self.indices.get(dim), self.first_seen(dim)) for dim in dims}
        choices = (
            Reading(dict(zip(orders, order, strict=True)), dict(zip(self.bases, bases, strict=True)))
            for bases in itertools.product(*self.bases.values())
            for order in itertools.product(*orders.values())
        )
        return list(itertools.islice(choices, _MOST_READINGS))

    def is_documented(self, reading: Reading) -> bool:
        is_usual_base = (base == self.bases[name][0] for name, base in reading.bases.items())
        return all(order.is_documented for order in reading.orders.values()) and all(is_usual_base)

    def read(self, values: Mapping[str, Array], reading: Reading) -> dict[str, Array]:
        """Draws, (*dims, draws), with the cells and values that the model would give them."""
        read = dict(values)
        for name, axes in self.axes.items():
            for axis, dim in axes.items():
                if np.any(np.diff(positions := reading.orders[dim].positions) < 0):
                    read[name] = read[name].take(np.argsort(positions), axis)
        for name, base in reading.bases.items():
            if base.first is not None:
                labels = base.dim.values[reading.orders[base.dim].positions]
                read[name] = labels[read[name].astype(int) - base.first]
        return read

    def mappings(self, reading: Reading) -> Iterator[str]:
        """Which label each position was taken for, wherever the two are not the same."""
        for dim in dict.fromkeys(dim for axes in self.axes.values() for dim in axes.values()):
            indices = self.indices.get(dim) or list(map(str, range(len(dim))))
            if len(dim) > 1 and (pairs := _pairs(indices, dim, reading.orders[dim])):
                yield f"the positions along `{dim.name}` as {pairs}"
        for name, base in reading.bases.items():
            if base.first is not None:
                indices = [str(base.first + position) for position in range(len(base.dim))]
                if pairs := _pairs(indices, base.dim, reading.orders[base.dim]):
                    yield f"the values of `{name}` as {pairs}"

    def departures(self, reading: Reading) -> Iterator[str]:
        """The ways in which a reading differs from the documented one."""
        for dim, order in reading.orders.items():
            if not order.is_documented:
                yield f"the labels of `{dim.name}` {order.name} ({listing(_texts(dim)[order.positions], 6)})"
        for name, base in reading.bases.items():
            if base != self.bases[name][0]:
                yield f"the values of `{name}` as positions counted from {base.first}"


def first_index(numbers: Array) -> int | None:
    """0 or 1, if the numbers count from there, in any order."""
    return next((n for n in (0, 1) if np.array_equal(np.sort(numbers), n + np.arange(len(numbers)))), None)


def _texts(dim: Dim) -> Array:
    return np.array([as_text(label) for label in dim.labels.tolist()], dtype=object)


def _pairs(indices: list[str], dim: Dim, order: Order) -> str:
    pairs = list(zip(indices, _texts(dim)[order.positions], strict=True))
    is_plain = all(index == label for index, label in pairs)
    return "" if is_plain else listing((f"{index} = {label}" for index, label in pairs), 6)


def _orders(dim: Dim, indices: list[str] | None, first_seen: Array | None) -> list[Order]:
    """Labels that count from 0 or 1 are positions themselves, so they are matched by value."""
    texts = _texts(dim)
    are_labels = not dim.is_text and set(indices or ()) == set(texts)
    own = Order("in the model's order", np.arange(len(dim)), not are_labels)
    if dim.is_text:
        # R sorts by its locale, in which letter case hardly counts. NumPy and Julia put capitals first.
        orders = [own, Order("in sorted order", np.argsort([label_key(text) for text in texts]), False)]
    else:
        by_value = Order("in sorted order", np.argsort(dim.values), first_index(dim.values) is not None)
        orders = [by_value, own] if are_labels else [own, by_value]
    orders.append(Order("sorted as text", np.argsort(texts), False))
    if first_seen is not None:
        orders.append(Order("in order of first appearance", first_seen, False))
    distinct: dict[bytes, Order] = {}
    for order in orders:
        distinct.setdefault(order.positions.tobytes(), order)
    return list(distinct.values())

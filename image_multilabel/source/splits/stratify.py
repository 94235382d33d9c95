"""Divides items among splits so that every class gets each split's share.

Items are dealt out one at a time, those with rare classes first, each to the split that is
furthest behind on its classes. Random swaps then remove what error is left.
"""

import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

_EVERYTHING = -1  # A class that every image has, which keeps the splits' sizes right.
_SWAPS_FOR_EACH_ITEM = 60
_EFFORT = 1_000_000  # Swaps times the classes in each: a few seconds.


class Bundle(NamedTuple):
    """Images that stay together."""

    size: int
    amounts: tuple[tuple[int, int], ...]
    """Each class that its images have, and how many have it."""
    split: int | None = None
    """Where it lies already."""


def stratify(items: Sequence[Bundle], fractions: Sequence[float], seed: int) -> list[int]:
    """The split of each item, as a place in `fractions`."""
    if not items:
        return []
    # Only `random()` is promised to give the same numbers in every Python.
    chance = random.Random(seed).random
    tally = _Tally(items, fractions)
    splits = [-1 if item.split is None else item.split for item in items]
    free = [place for place, item in enumerate(items) if item.split is None]
    for item in items:
        if item.split is not None:
            tally.add(item, item.split)
    free.sort(key=lambda place: (tally.rarest(items[place]), -items[place].size, chance()))
    for place in free:
        splits[place] = tally.neediest(items[place])
        tally.add(items[place], splits[place])

    members = defaultdict(list)
    for place in free:
        for label, _ in _amounts(items[place]):
            members[label].append(place)
    pools = [members[label] for label in sorted(members)]
    mean_classes = 1 + sum(len(items[place].amounts) for place in free) // max(1, len(free))
    for _ in range(min(_SWAPS_FOR_EACH_ITEM * len(free), _EFFORT // mean_classes)):
        pool = pools[int(chance() * len(pools))]
        first, second = pool[int(chance() * len(pool))], free[int(chance() * len(free))]
        here, there = splits[first], splits[second]
        if here == there:
            continue
        if tally.try_exchange(items[first], items[second], here, there):
            splits[first], splits[second] = there, here
        elif tally.try_exchange(items[first], Bundle(0, ()), here, there):
            splits[first] = there
    return splits


class _Tally:
    """How far each split is from its share of each class."""

    def __init__(self, items: Sequence[Bundle], fractions: Sequence[float]) -> None:
        self._fractions = [fraction / sum(fractions) for fraction in fractions]
        self._totals: Counter[int] = Counter()
        for item in items:
            for label, amount in _amounts(item):
                self._totals[label] += amount
        # Errors count as shares of their class; the sizes weigh as much as all classes together.
        self._weights = {label: 1 / total for label, total in self._totals.items()}
        self._weights[_EVERYTHING] *= max(1, len(self._totals) - 1)
        self._surplus = {label: [0.0] * len(fractions) for label in self._totals}

    def rarest(self, item: Bundle) -> int:
        return min(self._totals[label] for label, _ in _amounts(item))

    def neediest(self, item: Bundle) -> int:
        costs = [0.0] * len(self._fractions)
        for label, amount in _amounts(item):
            surplus, weight = self._surplus[label], self._weights[label] * amount
            for split, fraction in enumerate(self._fractions):
                costs[split] += weight * (surplus[split] - fraction * amount)
        return costs.index(min(costs))

    def add(self, item: Bundle, split: int) -> None:
        for label, amount in _amounts(item):
            surplus = self._surplus[label]
            for other, fraction in enumerate(self._fractions):
                surplus[other] -= fraction * amount
            surplus[split] += amount

    def try_exchange(self, leaving: Bundle, coming: Bundle, here: int, there: int) -> bool:
        """Swaps an item that is `here` with one that is `there`, unless that adds to the error."""
        moved = dict(_amounts(leaving))
        for label, amount in _amounts(coming):
            moved[label] = moved.get(label, 0) - amount
        change = 0.0
        for label, amount in moved.items():
            before = self._surplus[label]
            after = abs(before[here] - amount) + abs(before[there] + amount)
            change += self._weights[label] * (after - abs(before[here]) - abs(before[there]))
        if change > 1e-12:
            return False
        for label, amount in moved.items():
            self._surplus[label][here] -= amount
            self._surplus[label][there] += amount
        return True


def _amounts(item: Bundle) -> tuple[tuple[int, int], ...]:
    return (_EVERYTHING, item.size), *item.amounts

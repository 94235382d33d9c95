"""Finds the few changes to classes that explain many relabelled images."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

_NEARLY_ALL = 0.8  # A merge may come with a few corrections.

_Edit = tuple[frozenset[str], frozenset[str]]
"""An image's classes before and after."""


def successors(relabelled: Sequence[Mapping[str, Any]], removed: Sequence[str]) -> dict[str, str]:
    """The class that each removed class became, for those that were renamed or merged."""
    edits = Counter(_edit(change) for change in relabelled) if removed else Counter()
    gains: dict[str, Counter[_Edit]] = defaultdict(Counter)
    holders: dict[str, Counter[_Edit]] = {name: Counter() for name in removed}
    for edit, images in edits.items():
        old, new = edit
        for name in new - old:
            gains[name][edit] = images
        for name in old & holders.keys():
            holders[name][edit] = images

    sources: dict[str, list[str]] = defaultdict(list)
    for name in sorted(removed, key=lambda name: -holders[name].total()):
        if successor := _likeliest_successor(holders[name], gains):
            sources[successor].append(name)
    found: dict[str, str] = {}
    for successor, names in sources.items():
        explained: Counter[_Edit] = Counter()
        needed = []
        for name in names:  # One that only ever came with a larger one was dropped, not merged.
            if more := (holders[name] & gains[successor]) - explained:
                explained |= more
                needed.append(name)
        if explained.total() >= gains[successor].total() / 2:
            found |= dict.fromkeys(needed, successor)
    return {name: found[name] for name in removed if name in found}


def unexplained(
    relabelled: Sequence[Mapping[str, Any]],
    became: Mapping[str, str],
    removed: Collection[str],
    added: Collection[str],
) -> list[str]:
    """The images with an edit beyond the classes that were merged, removed or added."""
    whole_classes = {*removed, *added} - {*became.values()}
    return [
        change["filename"]
        for change in relabelled
        if change["mask_changed"]
        or {became.get(name, name) for name in change["old"]} - whole_classes
        != {*change["new"]} - whole_classes
    ]


def _edit(change: Mapping[str, Any]) -> _Edit:
    return frozenset(change["old"]), frozenset(change["new"])


def _likeliest_successor(
    holders: Counter[_Edit], gains: Mapping[str, Counter[_Edit]]
) -> str | None:
    """The class that nearly all holders of a removed class gained, unless they had it before."""
    gained: Counter[str] = Counter()
    had: Counter[str] = Counter()
    for (old, new), images in holders.items():
        gained.update(dict.fromkeys(new - old, images))
        had.update(dict.fromkeys(old, images))
    total = holders.total()
    shares = {name: images / (total - had[name]) for name, images in gained.items()}
    best = max(sorted(shares), key=lambda n: (shares[n], -gains[n].total()), default=None)
    return best if best and shares[best] >= _NEARLY_ALL else None

"""Divides what would be "train" by `splits.fractions`."""

import functools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from image_multilabel.problems import Problem, SourceError, listing, quote
from image_multilabel.settings import SplitSettings
from image_multilabel.source import split_lock
from image_multilabel.source.plan import Example, Plan
from image_multilabel.source.planning import in_usual_order
from image_multilabel.source.split_lock import Locked
from image_multilabel.source.stratify import Item, stratify


def divide(
    plan: Plan, digests: Mapping[str, bytes], settings: SplitSettings, lock: Mapping[str, Locked]
) -> tuple[Plan, dict[str, Locked]]:
    """The plan with its final splits, and the lock with the images that were placed.

    The lock keeps the images that are gone, so that one which returns finds its split.
    """
    names = sorted(settings.fractions)
    pool = [example for example in plan.examples if example.split == "train"]
    if not pool:
        cause = f"`fractions` divides train, and the only splits are {listing(plan.splits)}"
        raise SourceError.of("empty split", "dataset.toml", cause, "Remove `fractions`.")
    hashes = [split_lock.digest_of(digests.get(example.filename, b"")) for example in pool]
    locked_content = {locked.digest: locked.split for locked in lock.values() if locked.digest}

    def locked_splits(bundle: list[int]) -> dict[str, Example]:
        """By name and content, else by content, else by name: renumbered files swap names."""
        by_both: dict[str, Example] = {}
        by_content: dict[str, Example] = {}
        by_name: dict[str, Example] = {}
        for i in bundle:
            if locked := lock.get(pool[i].filename):
                (by_both if locked.digest == hashes[i] else by_name)[locked.split] = pool[i]
            if hashes[i] in locked_content:
                by_content[locked_content[hashes[i]]] = pool[i]
        return by_both or by_content or by_name

    @functools.cache
    def item_of(labels: tuple[tuple[int, ...], ...], split: str | None) -> Item:
        amounts = tuple(Counter(label for positive in labels for label in positive).items())
        return Item(len(labels), amounts, None if split is None else names.index(split))

    bundles = _bundles(len(pool), [hashes, (example.group for example in pool)])
    items = []
    for bundle in bundles:
        held = locked_splits(bundle)
        _refuse_stale_lock(held, names)
        items.append(
            item_of(tuple(pool[i].labels.positive for i in bundle), next(iter(held), None))
        )

    placed = stratify(items, [settings.fractions[name] for name in names], settings.seed)
    new_lock = dict(lock)
    for bundle, split in zip(bundles, placed, strict=True):
        for i in bundle:
            new_lock[pool[i].filename] = Locked(names[split], hashes[i])
    examples = [
        example._replace(split=new_lock[example.filename].split)
        if example.split == "train"
        else example
        for example in plan.examples
    ]
    splits = in_usual_order({*plan.splits} - {"train"} | {*names})
    sizes = Counter(new_lock[example.filename].split for example in pool)
    if lock and (empty := [name for name in names if not sizes[name]]):
        cause = f"it leaves no new image for {listing(empty)}"
        raise SourceError.of("empty split", split_lock.FILE_NAME, cause, split_lock.START_ANEW)
    warnings = [*plan.warnings, *_missed_fractions(sizes, settings.fractions)]
    return replace(plan, examples=examples, splits=splits, warnings=warnings), new_lock


def _missed_fractions(sizes: Counter[str], fractions: Mapping[str, float]) -> Iterator[Problem]:
    total = sizes.total()
    for split, fraction in fractions.items():
        if abs(sizes[split] - fraction * total) > 2 + total / 20:
            cause = f"it gets {sizes[split] / total:.0%} of the images, not {fraction:.0%}"
            remedy = f"Large groups, or earlier splits, cannot move. {split_lock.START_ANEW}"
            yield Problem("missed fractions", split, None, cause, remedy)


def _bundles(count: int, keys: Sequence[Iterable[Hashable]]) -> list[list[int]]:
    """Places that share any key, directly or through others. An empty key joins nothing."""
    leader = list(range(count))

    def root(place: int) -> int:
        while leader[place] != place:
            leader[place] = leader[leader[place]]
            place = leader[place]
        return place

    for column in keys:
        first: dict[Hashable, int] = {}
        for place, key in enumerate(column):
            if key and (other := first.setdefault(key, place)) != place:
                leader[root(place)] = root(other)
    bundles = defaultdict(list)
    for place in range(count):
        bundles[root(place)].append(place)
    return list(bundles.values())


def _refuse_stale_lock(held: Mapping[str, Example], names: Sequence[str]) -> None:
    if len(held) > 1:
        where = " and ".join(f"{quote(e.filename)} in {split}" for split, e in held.items())
        cause = f"it has {where}, but they are now in one group or identical"
        remedy = f"Remove the line of the one that may move. Or: {split_lock.START_ANEW}"
        raise SourceError.of("bad splits.lock", split_lock.FILE_NAME, cause, remedy)
    for split in held.keys() - names:
        cause = f"it has images in {quote(split)}, which `fractions` does not name"
        raise SourceError.of("bad splits.lock", split_lock.FILE_NAME, cause, split_lock.START_ANEW)

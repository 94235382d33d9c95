"""How close `fractions` comes to each class's share, and how long it takes."""

import time

import numpy as np
from iterstrat.ml_stratifiers import MultilabelStratifiedShuffleSplit

from image_multilabel.labels import Labels
from image_multilabel.settings import SplitSettings
from image_multilabel.source.plan import Plan, PlannedImage
from image_multilabel.source.splits import fractions
from image_multilabel.source.splits.split_lock import Lock

SHARE = 0.2
CLASSES = 27


def labelling(rows, seed):
    """Classes from common to rare, which go together by an image's hidden theme."""
    chance = np.random.default_rng(seed)
    themes = chance.gamma(0.7, 1 / 0.7, (8, CLASSES)) * np.geomspace(0.45, 0.004, CLASSES)
    return chance.random((rows, CLASSES)) < themes[chance.integers(8, size=rows)]


def ours(labels, seed):
    """Which rows are held out, and the seconds that it took."""
    examples = [
        PlannedImage(
            f"{n:07}", "", "train", Labels(tuple(np.flatnonzero(row).tolist())), (), "", "", n
        )
        for n, row in enumerate(labels)
    ]
    plan = Plan(examples, ("",) * CLASSES, False, {}, ("train",), {}, [], [], [])
    digests = {example.filename: n.to_bytes(32, "little") for n, example in enumerate(examples)}
    start = time.perf_counter()
    divided, _ = fractions.divide(
        plan, digests, SplitSettings(fractions={"test": SHARE}, seed=seed), Lock({}, {})
    )
    return np.array([e.split == "test" for e in divided.examples]), time.perf_counter() - start


def errors(seed):
    labels = labelling(3000, seed)
    labels = labels[:, labels.any(axis=0)]
    package = MultilabelStratifiedShuffleSplit(1, test_size=SHARE, random_state=seed)
    at_random = np.random.default_rng(seed).permutation(len(labels))[: int(SHARE * len(labels))]
    held_out = ours(labels, seed)[0], next(package.split(labels, labels))[1], at_random
    return [
        np.abs(labels[rows].sum(axis=0) / labels.sum(axis=0) - SHARE).mean() for rows in held_out
    ]


if __name__ == "__main__":
    found = np.array([errors(seed) for seed in range(10)])
    print(
        "mean error: ours {:.4f}, iterative-stratification {:.4f}, random {:.4f}".format(
            *found.mean(0)
        )
    )
    print(f"ours is no worse on {(found[:, 0] <= found[:, 1] + 1e-12).sum()} of {len(found)} sets")
    print(f"1,000,000 rows: {ours(labelling(10**6, 0), 0)[1]:.1f} s")

"""`splits.group_similar`: finds the near-duplicates among a plan's source images."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from etils import epy

from image_multilabel import progress
from image_multilabel.building.workers import memory, runners
from image_multilabel.building.workers.image_tasks import read_image
from image_multilabel.building.workers.runners import Runner
from image_multilabel.images.picture import ImageError
from image_multilabel.images.similarity import thumbnail
from image_multilabel.images.similarity.descriptors import SIDE
from image_multilabel.source.plan import PlannedImage

with epy.lazy_imports():  # It imports SciPy, which the workers do not need.
    from image_multilabel.images.similarity import grouping


class Similar(NamedTuple):
    groups: list[list[str]]
    """The filenames of each set of near-duplicates."""
    digests: dict[str, bytes]
    """Of each file, which had to be read anyway. Empty for one that cannot be."""


def find(examples: Sequence[PlannedImage], runner: Runner, threads: int | None) -> Similar:
    """The files count, not what a config or a hook makes of them: all configs share the splits."""
    thumbnails = np.empty((len(examples), SIDE, SIDE), np.uint8)
    digests: list[bytes] = []
    batches = ([e.path for e in batch] for batch in runners.in_batches(examples, runner))
    with progress.task("Reading", len(examples)) as bar:
        for own, pixels in runner.map(_look_at, batches):
            small = np.frombuffer(pixels, np.uint8).reshape(-1, SIDE, SIDE)
            thumbnails[len(digests) : len(digests) + len(own)] = small
            digests += own
            bar.update(len(own))
    labels = grouping.find(thumbnails, threads).labels
    names = [example.filename for example in examples]
    groups = grouping.listed(labels, np.arange(len(labels)))
    return Similar(
        [[names[place] for place in group] for group in groups],
        dict(zip(names, digests, strict=True)),
    )


def _look_at(paths: list[str]) -> tuple[list[bytes], bytes]:
    """The digests and the thumbnails. A bad file is reported later, when it is processed."""
    digests, thumbnails = [], []
    for path in paths:
        digest, small = b"", thumbnail.BLANK
        try:
            data = read_image(path)
            digest = hashlib.sha256(data).digest()
            small = thumbnail.of_file(data, memory.reserve)
        except ImageError:
            pass
        digests.append(digest)
        thumbnails.append(small)
    return digests, b"".join(thumbnails)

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
    """The SHA-256 of each file, since it was read anyway. Empty for an unreadable file."""


def find(examples: Sequence[PlannedImage], runner: Runner, threads: int | None) -> Similar:
    """Compares the source files and not the stored images, since all configs share the splits."""
    thumbnails = np.empty((len(examples), SIDE, SIDE), np.uint8)
    digests: list[bytes] = []
    batches = ([e.path for e in batch] for batch in runners.in_batches(examples, runner))
    with progress.task("Reading", len(examples)) as bar:
        for own, pixels in runner.map(_digests_and_thumbnails, batches):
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


def _digests_and_thumbnails(paths: list[str]) -> tuple[list[bytes], bytes]:
    """A bad file is reported later, when it is processed."""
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

"""Finds the near-duplicates and the blank images of a built version."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from image_multilabel import progress
from image_multilabel.audit import stored_images
from image_multilabel.building.workers import runners
from image_multilabel.format.record import Feature
from image_multilabel.format.shards import Place, ShardReader
from image_multilabel.images.similarity import grouping, thumbnail
from image_multilabel.images.similarity.descriptors import SIDE, Thumbnails
from image_multilabel.versions.stored import Stored

_BLANK_RANGE = 8  # Gray levels. JPEG leaves some noise in a plain picture.


class Duplicates(NamedTuple):
    """Images by their rows in the manifest."""

    groups: list[list[int]]
    """Each has two images or more, in order of filename; so are the groups."""
    blank: list[int]
    strict: bool
    """Whether unrelated images were so alike that cropped or edited copies may be missed."""


def find(stored: Stored, workers: int | None = None) -> Duplicates:
    thumbnails, blank = _thumbnails(stored, workers)
    labels, strict = grouping.find(thumbnails, workers)
    del thumbnails
    # Blank images have nothing to compare, but identical files are duplicates all the same.
    files = stored.manifest["sha256"].combine_chunks().dictionary_encode().indices.to_numpy()
    firsts = np.unique(files, return_index=True)[1]
    labels = grouping.joined(labels, np.arange(len(labels)), firsts[files])
    by_name = pc.sort_indices(stored.manifest["filename"]).to_numpy().astype(np.intp)
    return Duplicates(grouping.listed(labels, by_name), by_name[blank[by_name]].tolist(), strict)


def _thumbnails(stored: Stored, workers: int | None) -> tuple[Thumbnails, NDArray[np.bool_]]:
    count = len(stored.manifest)
    thumbnails, blank = np.empty((count, SIDE, SIDE), np.uint8), np.empty(count, bool)
    work = functools.partial(_look_at, stored.schema.features["image"])
    with runners.Workers(workers) as pool, progress.task("Reading", count) as bar:
        parts = list(runners.in_batches(range(count), pool))
        results = pool.map(work, (list(map(stored.place, rows)) for rows in parts))
        for rows, result in zip(parts, results, strict=True):
            for row, seen in zip(rows, result, strict=True):
                small, blank[row] = seen or _look(stored_images.pixels(stored, row))
                thumbnails[row].flat = np.frombuffer(small, np.uint8)
            bar.update(len(rows))
    return thumbnails, blank


def _look_at(image: Feature, places: Sequence[Place]) -> list[tuple[bytes, bool] | None]:
    """None for a record that cannot be read. The caller tries again, which names the cause."""
    records = map(ShardReader().read, places)
    return [_look(stored_images.in_record(one, image)) if one else None for one in records]


def _look(pixels: NDArray[np.uint8]) -> tuple[bytes, bool]:
    """The thumbnail, and whether the image is blank. A fine pattern has a flat thumbnail too."""
    small = thumbnail.of_pixels(pixels)
    is_flat = max(small) - min(small) <= _BLANK_RANGE
    return small, is_flat and bool(np.ptp(pixels, axis=(0, 1)).max() <= _BLANK_RANGE)

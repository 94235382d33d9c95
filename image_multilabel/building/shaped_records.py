"""Adds each array's shape to its record, once the images have turned out to differ in size.

TFDS stores a tensor of open size under other keys. The workers cannot know beforehand that it
will be needed, and a dataset of one size is better off with a static shape.
"""

import os
from contextlib import closing
from dataclasses import replace

import google_crc32c
import numpy as np
from etils import epath
from numpy.typing import NDArray

from image_multilabel import progress, storage
from image_multilabel.building.records import Records
from image_multilabel.building.workers import pieces
from image_multilabel.building.workers.runners import Runner
from image_multilabel.format import record

_Task = tuple[str, str, pieces.Index, int]
"""A piece, the file to write, the index of the records to take, and the number of channels."""


def of(records: Records, channels: int, runner: Runner, scratch: epath.Path) -> Records:
    order = np.lexsort((records.index["start"], records.piece_of))
    groups = np.split(order, np.flatnonzero(np.diff(records.piece_of[order])) + 1)
    paths = [os.fspath(scratch / f"shaped-{number}") for number in range(len(records.pieces))]

    def task_for(rows: NDArray[np.intp]) -> _Task:
        piece = records.piece_of[rows[0]]
        return records.pieces[piece], paths[piece], records.index[rows], channels

    tasks = map(task_for, groups)
    index = records.index.copy()
    with progress.task("Shapes", len(index)) as bar:
        for rows, entries in zip(groups, runner.map(_rewrite, tasks), strict=True):
            index[rows] = entries
            bar.update(len(rows))
    return replace(records, index=index, pieces=paths)


def _rewrite(task: _Task) -> pieces.Index:
    source, target, index, channels = task
    index, start = index.copy(), 0
    with (
        closing(pieces.PieceReader()) as reader,
        storage.written_aside(target) as aside,
        storage.open_file(aside, "wb", pieces.BUFFER_BYTES) as file,
    ):
        for entry in index:
            old = reader.read(source, int(entry["start"]), int(entry["length"]))
            image_end = entry["image_start"] + entry["image_length"]
            shape = int(entry["stored_height"]), int(entry["stored_width"]), channels
            new, entry["image_start"] = record.with_shape(
                old[entry["image_start"] : image_end], shape, old[image_end:]
            )
            entry["start"], entry["length"] = start, len(new)
            entry["crc32c"] = google_crc32c.value(new)
            start += file.write(new)
    return index

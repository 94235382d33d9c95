"""Splits and TFDS's slices of them, such as "train[:10%]+test"."""

import re
from typing import NamedTuple

from image_multilabel.problems import SourceError, quote
from image_multilabel.versions.stored import Stored


class Stretch(NamedTuple):
    """Records that follow one another in a shard."""

    shard: str
    skip: int
    rows: range
    """Their rows in the manifest."""


def stretches(stored: Stored, split: str) -> list[Stretch]:
    import tensorflow_datasets as tfds  # Its rounding must be the one that `tfds.load` uses.

    if not isinstance(split, str):
        raise TypeError(f'`split` must be text, such as "train" or "train+test", not {split!r}')
    for part in split.split("+"):
        if part.strip() != "all":
            stored.rows_of(part.partition("[")[0].strip())
    template = tfds.core.ShardedFileTemplate(
        data_dir=stored.path, dataset_name=stored.info["name"], filetype_suffix=stored.file_format
    )
    infos, first_rows = [], {}
    for described in stored.info["splits"]:
        name, lengths = described["name"], list(map(int, described["shardLengths"]))
        own = template.replace(split=name)
        infos.append(tfds.core.SplitInfo(name, lengths, num_bytes=0, filename_template=own))
        row = stored.splits[name].start
        for path, length in zip(own.sharded_filepaths(len(lengths)), lengths, strict=True):
            first_rows[path.name], row = row, row + length
    try:
        instructions = tfds.core.SplitDict(infos)[split].file_instructions
    except (ValueError, KeyError, AssertionError) as error:
        cause = f"{quote(split)} is not a slice of a split: {str(error).splitlines()[0]}"
        raise SourceError.of(
            "no such split", stored.full_name, cause, "Write it like train[:10%]."
        ) from None
    found = []
    for instruction in instructions:
        start = first_rows[instruction.basename()] + instruction.skip
        found.append(
            Stretch(
                instruction.basename(), instruction.skip, range(start, start + instruction.take)
            )
        )
    return found


def rows(stored: Stored, split: str) -> range | list[int]:
    if isinstance(split, str) and not re.search(r"[\[+]|^all$", split):
        return stored.rows_of(split)
    return [row for stretch in stretches(stored, split) for row in stretch.rows]

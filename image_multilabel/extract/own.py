"""Extracts one of our own datasets, of which everything is known."""

from collections.abc import Collection

import numpy as np

from image_multilabel import progress
from image_multilabel.extract.source_writer import Layout, SourceWriter
from image_multilabel.format import example_proto, manifest
from image_multilabel.images.pillow import encode_png
from image_multilabel.reading.examples import Examples
from image_multilabel.versions.stored import Stored


def extract(stored: Stored, folder: SourceWriter, shards: Collection[str] = ()) -> Layout:
    """All of it, or only the given shards."""
    table, shape = stored.manifest, stored.metadata["image_shape"]
    examples = Examples(stored, range(len(table)))
    settings = stored.metadata["record_settings"]
    columns = manifest.rows(table, "filename", "split", "shard")
    rows = enumerate(zip(columns, manifest.labels(table), manifest.fields(table), strict=True))
    with progress.task("Extracting", len(table)) as bar:
        for row, ((filename, split, shard), labels, fields) in rows:
            if not shards or shard in shards:
                [data] = example_proto.parse(examples.record(row))["image"]
                if stored.is_raw:
                    data = encode_png(np.frombuffer(data, np.uint8).reshape(shape))
                labelled = split in stored.metadata["positives"]
                folder.add_row(
                    folder.add_image(filename, data), split, labels if labelled else None, fields
                )
            bar.update()
    return Layout(
        stored.class_names,
        channels=shape[2],
        single=settings["labels.single"],
        has_mask=settings["label_mask"],
        field_names=settings["labels.keep"],
    )

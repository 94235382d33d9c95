"""`Dataset.batches` against `tfds.load`, in images a second."""

import time

import pandas as pd
import tensorflow_datasets as tfds

import image_multilabel
from benchmarks import folders, inputs

BATCH = 256


def rate(batches):
    """Over a whole pass, after a short one that sets the pipeline up."""
    list(batches.take(2))
    start = time.perf_counter()
    return sum(len(images) for images, _ in batches) / (time.perf_counter() - start)


def compare(title, source, data_dir, thousands, **images):
    some = {"paths": [f"images/{group}" for group in range(thousands)]}
    table = pd.read_csv(source / "labels.csv", nrows=1000 * thousands)
    data = image_multilabel.build(source, table=table, data_dir=data_dir, images=some)
    if images:
        data = image_multilabel.build(
            source, table=table, data_dir=data_dir, name="other", images=some | images
        )
    loaded = tfds.load(
        "bench", split="train", data_dir=data_dir, batch_size=BATCH, as_supervised=True
    )
    theirs, ours = rate(loaded), rate(data.batches("train", BATCH))
    print(
        f"{title}: tfds.load {theirs:,.0f}, batches {ours:,.0f}, {ours / theirs:.1f}x", flush=True
    )


if __name__ == "__main__":
    photos, tiny = inputs.made(inputs.PHOTOS), inputs.made(inputs.TINY)
    with folders.scratch() as out:
        compare("299x299 JPEGs", photos, out, 5)
    with folders.scratch() as out:
        compare("32x32 raw, against the PNGs", tiny, out, 100, format="raw")

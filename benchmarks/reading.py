"""`Dataset.batches` against `tfds.load`, in images a second."""

import time

import tensorflow_datasets as tfds

import image_multilabel
from benchmarks import inputs
from benchmarks.measuring import emptied

BATCH = 256


def rate(batches):
    """Over a whole pass, after a short one that sets the pipeline up."""
    list(batches.take(2))
    start = time.perf_counter()
    return sum(len(images) for images, _ in batches) / (time.perf_counter() - start)


def compare(title, spec, **images):
    data_dir, source = emptied(inputs.WORK / "out"), inputs.made(spec)
    data = image_multilabel.build(source, data_dir=data_dir)
    if images:
        data = image_multilabel.build(source, data_dir=data_dir, name="other", images=images)
    loaded = tfds.load(
        "bench", split="train", data_dir=data_dir, batch_size=BATCH, as_supervised=True
    )
    theirs, ours = rate(loaded), rate(data.batches("train", BATCH))
    print(
        f"{title}: tfds.load {theirs:,.0f}, batches {ours:,.0f}, {ours / theirs:.1f}x", flush=True
    )


if __name__ == "__main__":
    compare("299x299 JPEGs", inputs.PHOTOS)
    compare("32x32 raw, against the PNGs", inputs.TINY, format="raw")

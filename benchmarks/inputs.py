"""Seeded sources cut from the photographs that scikit-image ships. No two files are the same."""

import functools
import os
import random
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import skimage.data
from PIL import Image

WORK = Path(os.environ.get("BENCH_DIR", Path(tempfile.gettempdir(), "image_multilabel_bench")))
CLASSES = ["lunch", "dinner", "outdoor", "drinks", "menu", "dessert", "people"]


class Input(NamedTuple):
    name: str
    count: int
    source_size: tuple[int, int]
    ending: str
    stored_size: int | None

    @property
    def folder(self):
        return WORK / f"{self.name}_{self.count}"


PHOTOS = Input("photos", 20_000, (500, 375), "jpg", 299)
LARGE = Input("large", 300, (4000, 3000), "jpg", 299)
TINY = Input("tiny", 300_000, (32, 32), "png", None)


def made(spec):
    """The source's folder. It is made on first use, and kept."""
    if not (spec.folder / "dataset.toml").exists():
        for group in range(spec.count // 1000 + 1):
            (spec.folder / f"images/{group}").mkdir(parents=True, exist_ok=True)
        with ProcessPoolExecutor() as pool:
            rows = pool.map(functools.partial(_cut, spec), range(spec.count), chunksize=50)
            (spec.folder / "labels.csv").write_text(
                "\n".join([",".join(["photo_id", *CLASSES]), *rows])
            )
        size = f"images.size = {spec.stored_size}" if spec.stored_size else ""
        (spec.folder / "dataset.toml").write_text(f'name = "bench"\nversion = "1.0.0"\n{size}\n')
    return spec.folder


@functools.cache
def _photographs():
    names = "astronaut chelsea coffee rocket hubble_deep_field immunohistochemistry retina"
    arrays = [getattr(skimage.data, name)() for name in names.split()]
    return [Image.fromarray(array) for array in [*arrays, skimage.data.stereo_motorcycle()[0]]]


@functools.cache
def _grain(size):
    return np.random.default_rng(0).integers(-6, 7, (size[1], size[0], 1), np.int16)


def _cut(spec, number):
    chance = random.Random(number)
    photo, (width, height) = chance.choice(_photographs()), spec.source_size
    scale = min(photo.width / width, photo.height / height, 4) * chance.uniform(0.6, 1)
    left, top = (
        chance.uniform(0, photo.width - width * scale),
        chance.uniform(0, photo.height - height * scale),
    )
    box = left, top, left + width * scale, top + height * scale
    pixels = np.array(photo.resize(spec.source_size, Image.Resampling.BICUBIC, box))
    if scale < 0.5:  # Enlarged this much, it would be smoother and smaller than a camera's file.
        pixels = (pixels + _grain(spec.source_size)).clip(0, 255).astype(np.uint8)
    bits = np.unpackbits(np.frombuffer(number.to_bytes(3), np.uint8))
    pixels[0, :24] = 255 * bits[:, None]  # Even crops of empty sky must differ.
    name = f"{number // 1000}/{number:07}"
    Image.fromarray(pixels).save(spec.folder / f"images/{name}.{spec.ending}", quality=90)
    return ",".join([name, *(str(int(chance.random() < 0.3)) for _ in CLASSES)])

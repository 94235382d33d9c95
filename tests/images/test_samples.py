"""The formats' own test files, if SAMPLE_FILES names a folder that has them under images/."""

import os
from pathlib import Path

import numpy as np
import png
import pytest
import tensorflow as tf
from PIL import Image

from image_multilabel.images.normalize import normalize
from image_multilabel.settings import ImageSettings


def samples(pattern):
    folder = os.environ.get("SAMPLE_FILES")
    return sorted(Path(folder, "images").glob(pattern)) if folder else []


def stored(path):
    data = normalize(path.read_bytes(), ImageSettings()).data
    return tf.image.decode_image(data, channels=3).numpy().astype(float)


def over_white(path):
    """By a decoder that shares no code with ours."""
    width, height, rows, about = png.Reader(bytes=path.read_bytes()).read()
    values, white = (
        np.array(list(map(list, rows))).reshape(height, width, -1),
        2 ** about["bitdepth"] - 1,
    )
    if "palette" in about and values.shape[2] == 1:
        values, white = (
            np.array([(*entry, 255)[:4] for entry in about["palette"]])[values[..., 0]],
            255,
        )
    elif not about["alpha"]:
        values = np.dstack([values, (values != about.get("transparent", -1)).any(axis=2) * white])
    colour, alpha = values[..., :-1] / white, values[..., -1:] / white
    return 255 * (colour * alpha + 1 - alpha)


@pytest.mark.parametrize("path", samples("pngsuite/*.png"), ids=str)
def test_pngsuite(path):
    assert np.abs(stored(path) - over_white(path)).max() < 1.6


@pytest.mark.parametrize("path", samples("exif_orientation/*.jpg"), ids=str)
def test_orientations(path):
    assert np.abs(stored(path) - stored(path.with_name("Landscape_1.jpg"))).mean() < 5


@pytest.mark.parametrize("path", samples("jpeg/*.jpg"), ids=str)
def test_jpegs(path):
    assert np.abs(stored(path) - Image.open(path.with_suffix(".png")).convert("RGB")).mean() < 5

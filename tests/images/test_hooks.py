"""The `transform` and `reserve` arguments of `normalize`."""

import io
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image, ImageOps

from image_multilabel.images.normalize import normalize
from image_multilabel.images.picture import TransformError
from image_multilabel.settings import ImageSettings

PIXELS = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
RAW = ImageSettings(format="raw", size=(10, 20), fit="stretch")


def saved(file_format, orientation=1):
    exif = Image.Exif()
    exif[274] = orientation
    output = io.BytesIO()
    Image.fromarray(PIXELS).save(output, file_format, exif=exif)
    return output.getvalue()


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("file_format", ["PNG", "JPEG", "WEBP"])
def test_a_transform_gets_upright_full_size_pixels(file_format, orientation):
    data = saved(file_format, orientation)
    upright = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))

    def crop(pixels):
        np.testing.assert_array_equal(pixels, upright)
        pixels[0, 0] = 0
        return pixels[5:15, 30:50]

    result = normalize(data, RAW, crop)
    assert result.data == upright[5:15, 30:50].tobytes()
    assert (result.height, result.width) == upright.shape[:2]


@pytest.mark.parametrize("file_format", ["PNG", "JPEG"])
@pytest.mark.parametrize("wrap", [np.asarray, Image.fromarray])
def test_a_transform_may_return_two_dimensions_for_gray(file_format, wrap):
    settings = ImageSettings(channels=1)
    result = normalize(saved(file_format), settings, lambda pixels: wrap(pixels[:7, :9, 0]))
    assert Image.open(io.BytesIO(result.data)).size == (9, 7)


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        (None, "returned None"),
        ([[1]], "type list"),
        (PIXELS / 255, "float64"),
        (PIXELS[..., 0], r"shape \(120, 160\)"),
        (PIXELS[None], r"shape \(1, 120, 160, 3\)"),
        (PIXELS[:0], "empty"),
        (Image.new("HSV", (2, 2)), "mode HSV"),
        (np.broadcast_to(np.uint8(0), (10**5, 10**5, 3)), "limit"),
    ],
)
def test_a_transform_must_return_pixels(returned, words):
    with pytest.raises(TransformError, match=words):
        normalize(saved("PNG"), ImageSettings(), lambda _: returned)


@pytest.mark.parametrize("file_format", ["PNG", "JPEG", "TIFF"])
def test_the_exception_of_a_transform_passes_through(file_format):
    with pytest.raises(ZeroDivisionError):
        normalize(saved(file_format), ImageSettings(), lambda _: 1 / 0)


@pytest.mark.parametrize("file_format", ["PNG", "JPEG"])
def test_memory_is_reserved_only_while_converting(file_format):
    events = []

    @contextmanager
    def reserve(amount):
        events.append(amount >= PIXELS.nbytes)
        yield
        events.append("released")

    normalize(saved(file_format), ImageSettings(), reserve=reserve)
    assert not events
    normalize(saved(file_format), RAW, lambda pixels: events.append("work") or pixels, reserve)
    assert events == [True, "work", "released"]

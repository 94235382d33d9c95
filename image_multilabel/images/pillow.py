"""Decodes every other format and colour mode to opaque 8-bit pixels."""

import functools
import io
import struct
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from image_multilabel.images.picture import (
    ImageError,
    Picture,
    Pixels,
    check_size,
    to_image,
    to_pixels,
    too_many_pixels,
)
from image_multilabel.settings import ImageSettings

# Not all that Pillow knows: some of its formats run other programs.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF", "PPM", "JPEG2000")
_LOSSY = {"JPEG", "MPO", "AVIF", "HEIF", "JPEG2000"}
_HEIC_BRANDS = {b"heic", b"heix", b"hevc", b"heim", b"heis", b"mif1", b"msf1"}
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_FULL_16_BITS = 65535


def decode(data: bytes, settings: ImageSettings) -> Picture:
    with _opened(data) as image:
        lossy = _is_lossy(image, data)
        raw_mode = _raw_mode(image)
        image.load()
        flat, peak = _to_8_bits(image, data, raw_mode, settings.max_value)
        if flat.has_transparency_data:
            ground = Image.new("RGBA", flat.size, settings.background)
            flat = Image.alpha_composite(ground, flat.convert("RGBA"))
        elif flat.mode == "LAB":  # It has no direct way to gray.
            flat = flat.convert("RGB")
        pixels = to_pixels(flat.convert("L" if settings.channels == 1 else "RGB"))
        return Picture(pixels, image.height, image.width, lossy, _orientation(image), peak=peak)


def memory_needed(data: bytes) -> int:
    """About the most bytes that decoding and converting an image hold at once, by its header."""
    with _opened(data) as image:
        deep = image.mode.startswith(("I", "F")) or ";16" in _raw_mode(image)
        return image.height * image.width * (32 if deep else 20)


def orientation(data: bytes) -> int:
    """The EXIF orientation. A PNG is loaded for it, since it may stand after the pixels."""
    with _opened(data) as image:
        if image.format == "PNG":
            image.load()
        return _orientation(image)


def encode_png(pixels: Pixels) -> bytes:
    output = io.BytesIO()
    to_image(pixels).save(output, "PNG")
    return output.getvalue()


@contextmanager
def _opened(data: bytes) -> Iterator[ImageFile.ImageFile]:
    heic = data[4:8] == b"ftyp" and data[8:12] in _HEIC_BRANDS
    formats = (*_FORMATS, "HEIF") if heic and _register_heic() else _FORMATS
    # A program that imports us may have told Pillow to fill truncated images with gray.
    lenient, ImageFile.LOAD_TRUNCATED_IMAGES = ImageFile.LOAD_TRUNCATED_IMAGES, False
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=formats)
            check_size(image.height, image.width)
            yield image
    except ImageError:
        raise
    except Image.DecompressionBombError:
        raise too_many_pixels("too many pixels") from None
    except UnidentifiedImageError:
        if heic and "HEIF" not in formats:
            raise ImageError("is a HEIC image", "Run: pip install pillow-heif") from None
        raise ImageError(_what_it_is(data)) from None
    except MemoryError:
        raise
    except Exception as error:  # noqa: BLE001 - on bad bytes, Pillow's plugins raise any type.
        raise ImageError(f"cannot be decoded: {error}") from None
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = lenient


@functools.cache
def _register_heic() -> bool:
    try:
        import pillow_heif
    except ImportError:
        return False
    pillow_heif.register_heif_opener()
    return True


def _what_it_is(data: bytes) -> str:
    if not data:
        return "is empty"
    if data.lstrip()[:5].lower() in (b"<!doc", b"<html"):
        return "is a web page, not an image"
    if data.startswith(b"version https://git-lfs"):
        return "is a Git LFS pointer, not an image"
    return "is not an image, or its header is damaged"


def _orientation(image: Image.Image) -> int:
    try:
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):  # Viewers pass over broken EXIF too.
        return 1
    return int(value) if value in range(1, 9) else 1


def _is_lossy(image: Image.Image, data: bytes) -> bool:
    if image.format == "WEBP":
        lossless, lossy = data.find(b"VP8L"), data.find(b"VP8 ")
        return lossy >= 0 and not 0 <= lossless < lossy
    return image.format in _LOSSY or "jpeg" in str(image.info.get("compression"))


def _raw_mode(image: ImageFile.ImageFile) -> str:
    """How the file lays out its samples, such as "RGB;16B". Gone once the image is loaded."""
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return ""
    arguments: Any = image.tile[0].args
    return str(arguments if isinstance(arguments, str) else arguments[0])


def _to_8_bits(
    image: Image.Image, data: bytes, raw_mode: str, max_value: float
) -> tuple[Image.Image, float]:
    """The image scaled from `max_value`, and its brightest value if it was deeper than 8 bits."""
    key = image.info.get("transparency")
    if image.mode.startswith(("I", "F")):
        samples = np.atleast_3d(np.nan_to_num(np.asarray(image)))
    elif raw_mode[:-1] in ("RGB;16", "RGBX;16", "RGBA;16", "LA;16"):
        samples = _samples_of_16_bits(image, data, raw_mode)
    else:
        if raw_mode in ("L;2", "L;4") and key is not None and key < 2 ** int(raw_mode[-1]):
            # Pillow scales these pixels to 0-255, but not the value that means transparent.
            image.info["transparency"] = key * 255 // (2 ** int(raw_mode[-1]) - 1)
        return image, 0

    colour = samples[..., :3]
    peak = float(colour.max())
    if max_value == _FULL_16_BITS:
        unit_floats = image.mode == "F"
        if peak > (1.5 if unit_floats else _FULL_16_BITS):
            raise ImageError(
                f"has values up to {peak:g}, so its white is unknown",
                f"Set the value that becomes 255 under [images]: max_value = {peak:g}",
            )
        if unit_floats:
            max_value, peak = 1, 0
    scaled = np.rint(colour.astype(np.float32) * (255 / max_value)).clip(0, 255).astype(np.uint8)
    result = to_image(scaled)
    if samples.shape[2] == 4:
        result.putalpha(Image.fromarray((samples[..., 3] >> 8).astype(np.uint8)))
    elif key is not None:
        result.putalpha(Image.fromarray((colour != key).any(axis=2)))
    return result, peak


def _samples_of_16_bits(image: Image.Image, data: bytes, raw_mode: str) -> NDArray[Any]:
    """Pillow keeps only the high byte of 16-bit colour, so this decodes again for the low one."""
    gray_and_alpha = raw_mode.startswith("LA")
    low_mode = "RGBA" if gray_and_alpha else raw_mode[:-1] + _OTHER_BYTE[raw_mode[-1]]
    again = Image.open(io.BytesIO(data), formats=_FORMATS)
    tiles: list[Any] = again.tile
    again.tile = [
        tile._replace(args=low_mode if again.format == "PNG" else (low_mode, *tile.args[1:]))
        for tile in tiles
    ]
    low = np.asarray(again)
    if gray_and_alpha:
        low = low[..., [1, 1, 1, 3]]
    return np.asarray(np.asarray(image, np.uint16) << 8 | low)

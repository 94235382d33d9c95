"""The types that the image decoders share: headers, decoded pictures and errors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from image_multilabel import limits

Pixels = NDArray[np.uint8]
"""An image as an array of shape (height, width, channels)."""


class ImageError(Exception):
    """The bytes are not a usable image. `cause` follows the file's name in a sentence."""

    def __init__(self, cause: str, remedy: str = 'Replace it, or set on_error = "skip".') -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy


class TransformError(Exception):
    """A user's transform returned no usable pixels. `cause` follows its name in a sentence."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause


class Header(NamedTuple):
    """What is known about a JPEG or a PNG without decoding its pixels."""

    height: int
    width: int
    channels: int
    portable: bool
    """One opaque 8-bit gray or colour picture, encoded in a way that all readers accept."""
    orientation: int | None
    """The EXIF orientation, from 1 to 8, or None if Pillow has to read the file to tell."""
    decoder_bytes: int
    """The memory that decoding needs besides the 8-bit pixels that it returns."""


class Picture(NamedTuple):
    """Opaque 8-bit pixels, not yet turned upright, of a source of `height` by `width`."""

    pixels: Pixels
    height: int
    width: int
    lossy: bool
    """Whether the source was compressed with loss, and so is stored as JPEG by default."""
    orientation: int = 1
    reduction: int = 1
    """How many source pixels one of `pixels` spans."""
    peak: float = 0
    """The brightest value of a source deeper than 8 bits."""


def to_pixels(image: Image.Image) -> Pixels:
    return np.atleast_3d(np.array(image))


def to_image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def check_size(height: int, width: int) -> None:
    if height * width > limits.IMAGE_PIXELS:
        raise too_many_pixels(f"{width:,} x {height:,} pixels")
    if not height or not width:
        raise ImageError("has no pixels")


def too_many_pixels(amount: str) -> ImageError:
    return ImageError(
        f"has {amount}, past the limit of {limits.IMAGE_PIXELS:,}",
        "Shrink it, or cut it into tiles.",
    )

"""Scales images of more than 8 bits a sample down to 8."""

import io
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile

from image_multilabel.images.picture import ImageError, to_image

Box = tuple[int, int, int, int]
"""Left, top, right and bottom."""

_DEEP_COLOUR = ("RGB;16", "RGBX;16", "RGBA;16", "LA;16")
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
_FULL_16_BITS = 65535


def raw_mode_of(image: ImageFile.ImageFile) -> str:
    """How the file lays out its samples, such as "RGB;16B". Gone once the image is loaded."""
    if image.format not in ("PNG", "TIFF") or not image.tile:
        return ""
    arguments: Any = image.tile[0].args
    return str(arguments if isinstance(arguments, str) else arguments[0])


def is_deep(image: Image.Image, raw_mode: str) -> bool:
    return image.mode.startswith(("I", "F")) or raw_mode[:-1] in _DEEP_COLOUR


class DeepImage:
    """An image of 16 or 32 bits a sample, read in 8-bit parts in which `max_value` is white."""

    def __init__(self, image: Image.Image, data: bytes, raw_mode: str, max_value: float) -> None:
        self._image = image
        self._gray_and_alpha = raw_mode.startswith("LA")
        self._low_bytes = None
        if not image.mode.startswith(("I", "F")):
            self._low_bytes = _open_low_bytes(data, str(image.format), raw_mode)
        self._white_is_assumed = max_value == _FULL_16_BITS
        self._unit_floats = self._white_is_assumed and image.mode == "F"
        self._white = 1 if self._unit_floats else max_value
        self._peak = -np.inf

    def crop(self, box: Box) -> Image.Image:
        """A part of the image in 8 bits, with its transparency as an alpha channel."""
        samples = self._samples(box)
        colour = samples[..., :3]
        self._peak = max(self._peak, float(colour.max()))
        scaled = np.rint(colour.astype(np.float32) * (255 / self._white))
        part = to_image(scaled.clip(0, 255).astype(np.uint8))
        if samples.shape[2] == 4:
            part.putalpha(Image.fromarray((samples[..., 3] >> 8).astype(np.uint8)))
        elif (key := self._image.info.get("transparency")) is not None:
            part.putalpha(Image.fromarray((colour != key).any(axis=2)))
        return part

    def checked_peak(self) -> float:
        """The brightest value in the parts read, or 0 for floats from 0 to 1.

        Raises ImageError if it is past the white that was assumed for want of a `max_value`.
        """
        if self._white_is_assumed and self._peak > (1.5 if self._unit_floats else _FULL_16_BITS):
            raise ImageError(
                f"has values up to {self._peak:g}, so its white is unknown",
                f"Set the value that becomes 255 under [images]: max_value = {self._peak:g}",
            )
        return 0 if self._unit_floats else self._peak

    def _samples(self, box: Box) -> NDArray[Any]:
        part = np.asarray(self._image.crop(box))
        if self._low_bytes is None:
            return np.atleast_3d(np.nan_to_num(part))
        low = np.asarray(self._low_bytes.crop(box))
        if self._gray_and_alpha:
            low = low[..., [1, 1, 1, 3]]
        return np.asarray(part.astype(np.uint16) << 8 | low)


def _open_low_bytes(data: bytes, file_format: str, raw_mode: str) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour, so this decodes again for the low one."""
    low_mode = "RGBA" if raw_mode.startswith("LA") else raw_mode[:-1] + _OTHER_BYTE[raw_mode[-1]]
    image = Image.open(io.BytesIO(data), formats=[file_format])
    tiles: list[Any] = image.tile
    image.tile = [
        tile._replace(args=low_mode if file_format == "PNG" else (low_mode, *tile.args[1:]))
        for tile in tiles
    ]
    image.load()
    return image

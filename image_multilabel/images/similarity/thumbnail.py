"""Makes the thumbnail that a picture is compared by."""

from contextlib import nullcontext

from image_multilabel.images import deep, display, geometry
from image_multilabel.images.normalize import Reserve, memory_for, normalize
from image_multilabel.images.picture import Picture, Pixels, to_image, to_pixels
from image_multilabel.images.similarity.descriptors import SIDE
from image_multilabel.settings import ImageSettings

BLANK = bytes(SIDE * SIDE)
_SETTINGS = ImageSettings(size=(SIDE, SIDE), channels=1, format="raw")


def of_file(data: bytes, reserve: Reserve | None = None) -> bytes:
    """Raises ImageError."""
    if unread := deep.inspect(data, _SETTINGS):
        with reserve(memory_for(unread, _SETTINGS)) if reserve else nullcontext():
            raster = unread.read()
            shown = display.stretched(raster.values[..., : raster.colours or None])
            return of_pixels(255 - shown if raster.min_is_white else shown)
    return normalize(data, _SETTINGS, None, reserve).data


def of_pixels(pixels: Pixels) -> bytes:
    gray = to_pixels(to_image(pixels).convert("L"))
    height, width, _ = gray.shape
    return geometry.fit(Picture(gray, height, width, lossy=False), _SETTINGS).tobytes()

"""The one function that every image goes through."""

from contextlib import suppress
from importlib import metadata
from typing import NamedTuple

from image_multilabel import limits
from image_multilabel.images import geometry, jpeg, pillow, png
from image_multilabel.images.picture import Header, ImageError, Picture
from image_multilabel.settings import ImageSettings

_CODECS = ("image_multilabel", "pillow", "pillow-heif", "simplejpeg", "cykooz.resizer")


class Normalized(NamedTuple):
    """What is stored of an image: an upright, opaque, 8-bit JPEG or PNG, or raw pixels."""

    data: bytes
    stored_height: int
    stored_width: int
    height: int
    width: int
    peak: float = 0


def normalize(data: bytes, settings: ImageSettings) -> Normalized:
    """Checks an image file in full and converts it if it needs to be. Raises ImageError."""
    picture = None
    if data.startswith(png.SIGNATURE):
        chunks = png.check(data)
        if _can_stay(chunks, "png", settings) and _orientation(data, chunks) == 1:
            return _as_it_is(data, chunks)
    elif data.startswith(jpeg.SIGNATURE) and (header := jpeg.read_header(data)):
        size = header.height, header.width
        orientation = _orientation(data, header)
        if _can_stay(header, "jpeg", settings) and orientation == 1:
            # The smallest scale still reads every coded byte.
            if jpeg.decode(data, header, 1, 8 if min(size) >= 64 else 1) is not None:
                return _as_it_is(data, header)
        else:
            reduction = geometry.frame(*size, orientation, settings).reduction
            if (pixels := jpeg.decode(data, header, settings.channels, reduction)) is not None:
                picture = Picture(pixels, *size, True, orientation, reduction)
    return _convert(picture or pillow.decode(data, settings), settings)


def codec_versions() -> dict[str, str]:
    """The libraries that decide the stored bytes."""
    versions = {}
    for name in _CODECS:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def _can_stay(header: Header, file_format: str, settings: ImageSettings) -> bool:
    return (
        header.portable
        and settings.format in ("auto", file_format)
        and header.channels <= settings.channels  # Every reader expands gray to RGB alike.
        and max(header.height, header.width) <= limits.IMAGE_SIDE
        and geometry.is_wanted_size(header.height, header.width, settings)
    )


def _orientation(data: bytes, header: Header) -> int:
    return pillow.orientation(data) if header.has_metadata else 1


def _as_it_is(data: bytes, header: Header) -> Normalized:
    return Normalized(data, header.height, header.width, header.height, header.width)


def _convert(picture: Picture, settings: ImageSettings) -> Normalized:
    pixels = geometry.fit(picture, settings)
    height, width, _ = pixels.shape
    if max(height, width) > limits.IMAGE_SIDE:
        raise ImageError(
            f"has a side of {max(height, width):,} pixels, past the limit of {limits.IMAGE_SIDE:,}",
            "Set `size` under [images], or cut it into tiles.",
        )
    if settings.format == "raw":
        data = pixels.tobytes()
    elif settings.format == "jpeg" or (settings.format == "auto" and picture.lossy):
        data = jpeg.encode(pixels, settings.quality)
    else:
        data = pillow.encode_png(pixels)
    upright = geometry.upright_size(picture.height, picture.width, picture.orientation)
    return Normalized(data, height, width, *upright, picture.peak)

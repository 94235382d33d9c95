"""The one function that every image goes through."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from importlib import metadata
from typing import NamedTuple

from image_multilabel import limits
from image_multilabel.images import geometry, jpeg, pillow, png, transforming
from image_multilabel.images.picture import Header, ImageError, Picture
from image_multilabel.images.transforming import Transform
from image_multilabel.settings import ImageSettings

Reserve = Callable[[int], AbstractContextManager[object]]

_NEGLIGIBLE_BYTES = 2**24
_COPIES = 3  # Of the decoded pixels, while they are resized, turned and encoded.
_CODECS = ("image_multilabel", "pillow", "pillow-heif", "simplejpeg", "cykooz.resizer")


class Normalized(NamedTuple):
    """What is stored of an image: an upright, opaque, 8-bit JPEG or PNG, or raw pixels."""

    data: bytes
    stored_height: int
    stored_width: int
    height: int
    width: int
    peak: float = 0


def normalize(
    data: bytes,
    settings: ImageSettings,
    transform: Transform | None = None,
    reserve: Reserve | None = None,
) -> Normalized:
    """Checks an image file in full, and converts it unless it can be stored as it is.

    Args:
        data: The file's bytes.
        settings: The size, channels and format to store.
        transform: Gets the upright, full-size pixels before they are resized, and returns the
            pixels to use. Its exceptions pass through.
        reserve: Gets an estimate of the bytes of memory that the image needs, and returns a
            context in which it is decoded and converted.

    Raises:
        ImageError: The file is not a usable image.
        TransformError: `transform` returned something other than pixels.
    """
    if data.startswith(png.SIGNATURE):
        checked = png.check(data)
        if (
            not transform
            and _can_stay(checked, "png", settings)
            and _orientation(data, checked) == 1
        ):
            return _as_it_is(data, checked)
    elif data.startswith(jpeg.SIGNATURE) and (header := jpeg.read_header(data)):
        normalized = _normalize_jpeg(data, header, settings, transform, reserve)
        if normalized is not None:
            return normalized
    with reserve(pillow.memory_needed(data)) if reserve else nullcontext():
        return _convert(pillow.decode(data, settings), settings, transform)


def _normalize_jpeg(
    data: bytes,
    header: Header,
    settings: ImageSettings,
    transform: Transform | None,
    reserve: Reserve | None,
) -> Normalized | None:
    """The fast way for a JPEG, or None if only Pillow can read this one."""
    size = header.height, header.width
    orientation = _orientation(data, header)
    if not transform and orientation == 1 and _can_stay(header, "jpeg", settings):
        large = header.decoder_bytes > _NEGLIGIBLE_BYTES
        with reserve(header.decoder_bytes) if reserve and large else nullcontext():
            # The smallest scale still reads every coded byte.
            pixels = jpeg.decode(data, header, 1, 8 if min(size) >= 64 else 1)
        return None if pixels is None else _as_it_is(data, header)
    reduction = 1 if transform else geometry.frame(*size, orientation, settings).reduction
    decoded_bytes = header.height * header.width * settings.channels // reduction**2
    needed = header.decoder_bytes + _COPIES * decoded_bytes
    with reserve(needed) if reserve else nullcontext():
        pixels = jpeg.decode(data, header, settings.channels, reduction)
        if pixels is None:
            return None
        return _convert(Picture(pixels, *size, True, orientation, reduction), settings, transform)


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


def _convert(picture: Picture, settings: ImageSettings, transform: Transform | None) -> Normalized:
    upright = geometry.upright_size(picture.height, picture.width, picture.orientation)
    if transform:
        picture = transforming.apply(transform, picture)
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
    return Normalized(data, height, width, *upright, picture.peak)

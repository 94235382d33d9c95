"""Brings a raster's values to the stored type: exactly, or scaled to 8 bits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from image_multilabel.images import bands, pillow
from image_multilabel.images.picture import ImageError, Picture, Pixels, to_image
from image_multilabel.images.raster import Note, Raster
from image_multilabel.settings import USUAL_MAX_VALUE, ImageSettings

_STRIP_VALUES = 2**20


class _Extremes(NamedTuple):
    """Of the finite values."""

    lowest: float
    highest: float
    all_finite: bool


def picture_of(raster: Raster, settings: ImageSettings) -> Picture:
    """Raises ImageError if the bands or the values do not fit the settings."""
    raster = bands.select(raster, settings)
    height, width, _ = raster.values.shape
    picture = Picture(
        raster.values, height, width, raster.lossy, raster.orientation, notes=raster.notes
    )
    if settings.dtype != "uint8":
        return _exact(picture, raster, settings.dtype)
    picture = _scaled(picture, raster, settings)
    raster = raster._replace(values=picture.pixels)  # Frees the deep values before the next copy.
    if raster.has_alpha or picture.pixels.shape[2] != settings.channels:
        image = to_image(picture.pixels)
        if raster.has_alpha and raster.premultiplied:
            image = Image.frombytes(f"{image.mode[:-1]}a", image.size, image.tobytes()).convert(
                image.mode
            )
        picture = picture._replace(pixels=pillow.flatten(image, settings))
    return picture


def _exact(picture: Picture, raster: Raster, dtype: str) -> Picture:
    values, notes = raster.values, picture.notes
    with np.errstate(invalid="ignore", over="ignore"):
        pixels = values.astype(dtype, copy=False)
        if not np.can_cast(values.dtype, dtype):
            # Compared in the source's type too, since float64 cannot tell all large integers apart.
            changed = ((pixels != values) | (pixels.astype(values.dtype) != values)) & (
                pixels == pixels
            )
            if changed.any():
                raise _does_not_fit(values.flat[changed.argmax()], dtype)
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        notes |= Note.NOT_FINITE
    return picture._replace(
        pixels=pixels, notes=notes | (Note.MIN_IS_WHITE if raster.min_is_white else 0)
    )


def _does_not_fit(value: np.generic, dtype: str) -> ImageError:
    remedy = 'Round it to float32 and save it again, or scale it with dtype = "uint8".'
    if dtype == "uint16":
        remedy = 'Write under [images] in dataset.toml: dtype = "float32"'
    return ImageError(f"has the value {value.item()!r}, which {dtype} cannot hold", remedy)


def _scaled(picture: Picture, raster: Raster, settings: ImageSettings) -> Picture:
    """With 8 bits in each band. A source of 8 bits keeps its values, whatever the settings."""
    values, colours = raster.values, raster.colours
    if values.dtype == np.uint8:
        pixels = values.copy() if raster.min_is_white else values
    else:
        found = _extremes(values[..., :colours])
        black, white = _range(raster, found, settings)
        notes = picture.notes | Note.SCALED | (0 if found.all_finite else Note.NOT_FINITE)
        notes |= Note.BELOW_MIN if found.lowest < black else 0
        notes |= Note.ABOVE_MAX if found.highest > white else 0
        # `peak` tells of images that are dark for want of a `max_value`.
        is_telling = white == settings.max_value or notes & Note.ABOVE_MAX
        peak, lowest = (
            found.highest if is_telling else 0,
            found.lowest if found.lowest < black else 0,
        )
        picture = picture._replace(peak=peak, lowest=lowest, notes=notes)
        pixels = np.empty(values.shape, np.uint8)
        for rows in _strips(values):
            pixels[rows, :, :colours] = _to_8_bits(values[rows, :, :colours], black, white)
            if raster.has_alpha:
                pixels[rows, :, colours] = _opacity(values[rows, :, colours])
    if raster.min_is_white:
        np.invert(pixels[..., :colours], out=pixels[..., :colours])
    return picture._replace(pixels=pixels)


def _range(raster: Raster, found: _Extremes, settings: ImageSettings) -> tuple[float, float]:
    """The values that become 0 and 255. Raises ImageError if an assumed white is plainly wrong."""
    black = settings.min_value if raster.black is None or settings.has_range else raster.black
    if settings.max_value != USUAL_MAX_VALUE:
        return black, settings.max_value
    is_float = raster.values.dtype.kind == "f"
    if raster.white is not None and raster.white > black:
        return black, raster.white
    if found.highest > (1.5 if is_float and black < 1 else USUAL_MAX_VALUE):
        raise ImageError(
            f"has values up to {found.highest:g}, so its white is unknown",
            f"Set the value that becomes 255 under [images]: max_value = {found.highest:g}  "
            '(Or keep the values, with dtype = "float32".)',
        )
    return black, 1 if is_float and black < 1 else USUAL_MAX_VALUE


def _extremes(values: NDArray[Any]) -> _Extremes:
    lowest, highest = float(values.min()), float(values.max())
    if np.isfinite(lowest) and np.isfinite(highest):
        return _Extremes(lowest, highest, True)
    finite = values[np.isfinite(values)]
    return (
        _Extremes(float(finite.min()), float(finite.max()), False)
        if finite.size
        else _Extremes(0, 0, False)
    )


def _to_8_bits(values: NDArray[Any], black: float, white: float) -> Pixels:
    with np.errstate(over="ignore"):
        # float32 would round away a narrow range that lies far from 0.
        above_black = (
            values - np.float64(black)
            if black and values.itemsize > 2
            else values.astype(np.float32) - black
        )
        scaled = above_black * (255 / (white - black))
    return np.asarray(np.rint(np.nan_to_num(scaled).clip(0, 255)), np.uint8)


def _opacity(alpha: NDArray[Any]) -> Pixels:
    return (
        alpha >> 8
        if alpha.dtype == np.uint16
        else _to_8_bits(alpha, 0, bands.full_scale(alpha.dtype))
    )


def _strips(values: NDArray[Any]) -> list[slice]:
    """Each step of the scaling makes a copy, in floats."""
    rows = max(1, _STRIP_VALUES // values[0].size)
    return [slice(top, top + rows) for top in range(0, len(values), rows)]

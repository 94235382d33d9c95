"""Writes TIFF and DICOM files, and converts them as a build would."""

import io

import numpy as np
import pydicom
import tifffile

from image_multilabel.images.normalize import normalize
from image_multilabel.images.raster import Note
from image_multilabel.settings import ImageSettings

PATIENT = "Placeholder^Patient"


def values(shape, dtype, seed=0):
    """They fill the type's range."""
    chance, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f":
        return (chance.standard_normal(shape) * 1000).astype(dtype)
    return chance.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def tiff(array, arrangement="contig", **options):
    """`array` has the shape (height, width, bands)."""
    output, options = io.BytesIO(), {"photometric": "minisblack", "metadata": None, **options}
    if arrangement in ("imagej", "ome"):
        options |= {arrangement: True, "metadata": {"axes": "CYX"}}
    elif array.shape[2] > 1 and arrangement != "pages":
        options["planarconfig"] = arrangement
    is_interleaved = options.get("planarconfig") == "contig"
    tifffile.imwrite(output, array if is_interleaved else array.transpose(2, 0, 1), **options)
    return output.getvalue()


def dicom(array, colours="MONOCHROME2", bits=None, syntax=None, **tags):
    file = pydicom.Dataset()
    file.SOPClassUID, file.PatientName = pydicom.uid.SecondaryCaptureImageStorage, PATIENT
    file.set_pixel_data(array, colours, bits or 8 * array.itemsize)
    file.update(tags)
    if syntax:
        file.compress(syntax)
    output = io.BytesIO()
    file.save_as(output, enforce_file_format=True)
    return output.getvalue()


def converted(data, **settings):
    """The stored pixels, and the notes that are warned of."""
    images = ImageSettings(format="raw", **settings)
    made = normalize(data, images)
    shape = made.stored_height, made.stored_width, images.channels
    return np.frombuffer(made.data, images.dtype).reshape(shape), made.notes & ~Note.SCALED

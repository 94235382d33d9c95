"""Whatever we accept, TensorFlow and Pillow decode to the declared shape."""

import io
import random
import struct
import zlib

import numpy as np
import png
import pytest
import tensorflow as tf
from PIL import Image

from image_multilabel.images.normalize import normalize
from image_multilabel.images.picture import ImageError
from image_multilabel.settings import ImageSettings
from tests.helpers import encoded

NOISE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (9, 9, 3), np.uint8))
PICTURE = NOISE.resize((72, 66), Image.Resampling.BICUBIC)
TRIES = 1000


def interlaced():
    output = io.BytesIO()
    rows = np.asarray(PICTURE).reshape(66, -1)
    png.Writer(72, 66, greyscale=False, interlace=True, gamma=0.45).write(output, rows.tolist())
    return output.getvalue()


def damage_bytes(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 3)):
        place = chance.randrange(min(len(data), chance.choice([200, 700, len(data)])) or 1)
        how = chance.choice(["flip", "flip", "flip", "insert", "delete", "cut"])
        if how == "flip" and data:
            data[place] ^= 1 << chance.randrange(8)
        elif how == "insert":
            data[place:place] = chance.randbytes(chance.randint(1, 5))
        else:
            del data[place : None if how == "cut" else place + chance.randint(1, 5)]
    return bytes(data)


def damage_chunks(data, chance):
    """Damage under valid checksums, as a faulty encoder would do it."""
    chunks = [list(chunk) for chunk in png.Reader(bytes=data).chunks()]
    chunk = chance.choice(chunks)
    how = chance.choice(["body", "rows", "rows", "window", "extra", "order"])
    pixels = next(chunk for chunk in chunks if chunk[0] == b"IDAT")
    if how == "body":
        chunk[1] = damage_bytes(chunk[1], chance)
    elif how == "rows":
        pixels[1] = zlib.compress(damage_bytes(zlib.decompress(pixels[1]), chance))
    elif how == "window":
        first = chance.randrange(8) << 4 | 8
        pixels[1] = bytes([first, -(first << 8) % 31]) + pixels[1][2:]
    elif how == "extra":
        kinds = b"PLTE tRNS IHDR IDAT IEND gAMA iCCP zTXt iTXt pHYs sBIT eXIf acTL ABCD abcd cHRM"
        extra = [chance.choice(kinds.split()), chance.randbytes(chance.choice([0, 1, 3, 6, 13]))]
        chunks.insert(chance.randrange(len(chunks)), extra)
    else:
        chunks.insert(chance.randrange(len(chunks)), chunks.pop(chance.randrange(len(chunks))))
    return data[:8] + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in chunks
    )


@pytest.mark.parametrize(
    ("original", "damage"),
    [
        (encoded(PICTURE, "JPEG"), damage_bytes),
        (encoded(PICTURE, "JPEG", progressive=True), damage_bytes),
        (encoded(PICTURE.convert("L"), "JPEG", restart_marker_blocks=4), damage_bytes),
        (encoded(PICTURE), damage_bytes),
        (encoded(PICTURE), damage_chunks),
        (encoded(NOISE.convert("L").resize((300, 30), 0)), damage_chunks),
        (interlaced(), damage_chunks),
    ],
    ids=["jpeg", "progressive", "restarts", "png", "png chunks", "gray chunks", "interlaced"],
)
def test_what_is_accepted_decodes(original, damage):
    chance, refused = random.Random(0), 0
    for _ in range(TRIES):
        try:
            image = normalize(damage(original, chance), ImageSettings())
        except ImageError:
            refused += 1
            continue
        shape = image.stored_height, image.stored_width, 3
        assert tf.image.decode_image(image.data, channels=3).shape == shape
        assert np.asarray(Image.open(io.BytesIO(image.data)).convert("RGB")).shape == shape
    assert refused > TRIES / 5
    assert normalize(original, ImageSettings()).data == original

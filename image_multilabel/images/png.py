"""Checks a PNG as strictly as libpng would, without working out its pixels.

Pillow accepts bad checksums and short pixel data; TensorFlow does not.
"""

import functools
import struct
import zlib

from image_multilabel.images.picture import Header, ImageError, check_size

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_GRAY, _RGB = 0, 2
_SAMPLES = {_GRAY: 1, _RGB: 3, 3: 1, 4: 2, 6: 4}
_ESSENTIAL = {b"IHDR", b"IDAT", b"IEND"}
# Chunks that change no pixel in any reader, and that libpng passes over if they are malformed.
_INERT = {
    *(b"gAMA", b"cHRM", b"sRGB", b"iCCP", b"cICP", b"sBIT", b"bKGD", b"pHYs", b"tIME"),
    *(b"tEXt", b"zTXt", b"iTXt", b"eXIf", b"sPLT", b"oFFs", b"iDOT", b"vpAg", b"caNv"),
}
# First row, row step, first column and column step of each pass.
_ONE_PASS = [(0, 1, 0, 1)]
_ADAM7 = [
    *((0, 8, 0, 8), (0, 8, 4, 8), (4, 8, 0, 4), (0, 4, 2, 4)),
    *((2, 4, 0, 2), (0, 2, 1, 2), (1, 2, 0, 1)),
]
_LAST_FILTER = 4
_BLOCK_BYTES = 2**24


def check(data: bytes) -> Header:
    """Verifies the chunks' CRCs, the compressed stream, its length and the rows' filter bytes."""
    kinds, stream, tidy = _read_chunks(data)
    if kinds[0] != b"IHDR" or data[8:12] != b"\0\0\0\x0d":
        raise ImageError("is a damaged PNG: it has no header")
    height, width, channels, plain, passes = _layout(data[16:29])
    tidy &= _check_rows(stream, passes)
    # libpng holds a stream to the window that it declares, and zlib by itself does not.
    window = 1 << ((stream[0] >> 4) + 8)
    tidy &= window >= 2**15 or window >= sum(rows * row_bytes for rows, row_bytes in passes)
    extra = set(kinds) - _ESSENTIAL
    portable = tidy and plain and extra <= _INERT
    return Header(height, width, channels, portable, bool(extra), 0)


@functools.lru_cache(64)  # Small images come by the million, all with one header.
def _layout(header: bytes) -> tuple[int, int, int, bool, list[tuple[int, int]]]:
    """Height, width, channels, whether it is 8-bit gray or RGB, and each pass's rows and bytes."""
    width, height, depth, colour, *methods, interlace = struct.unpack(">IIBBBBB", header)
    if colour not in _SAMPLES or depth not in (1, 2, 4, 8, 16) or any(methods) or interlace > 1:
        raise ImageError("is a damaged PNG: its header is invalid")
    check_size(height, width)
    passes = []
    for top, row_step, left, column_step in _ADAM7 if interlace else _ONE_PASS:
        if columns := len(range(left, width, column_step)):
            row_bytes = 1 + (columns * _SAMPLES[colour] * depth + 7) // 8
            passes.append((len(range(top, height, row_step)), row_bytes))
    return height, width, _SAMPLES[colour], depth == 8 and colour in (_GRAY, _RGB), passes


def _read_chunks(data: bytes) -> tuple[list[bytes], bytes, bool]:
    """The kinds of chunk, the compressed pixels, and whether the chunks keep every rule."""
    kinds: list[bytes] = []
    parts: list[bytes] = []
    tidy = True
    position = len(SIGNATURE)
    kind = b""
    while kind != b"IEND":
        try:
            length, kind = struct.unpack_from(">I4s", data, position)
            end = position + 8 + length
            [checksum] = struct.unpack_from(">I", data, end)
        except struct.error:
            raise ImageError("is a truncated PNG") from None
        if zlib.crc32(data[position + 4 : end]) != checksum:
            if kind not in _INERT:
                raise ImageError("is a damaged PNG: a chunk fails its checksum")
            tidy = False
        if kind == b"IDAT":
            tidy &= not parts or kinds[-1] == b"IDAT"
            parts.append(data[position + 8 : end])
        elif (kind == b"IHDR" and kinds) or (kind == b"IEND" and length) or length > 2**22:
            tidy = False
        kinds.append(kind)
        position = end + 4
    return kinds, b"".join(parts), tidy


def _check_rows(stream: bytes, passes: list[tuple[int, int]]) -> bool:
    """Raises unless every row is there. Returns whether the stream ends with the last one."""
    inflater = zlib.decompressobj()
    try:
        for rows, row_bytes in passes:
            while rows:
                taken = min(rows, max(1, _BLOCK_BYTES // row_bytes))
                block = inflater.decompress(stream, taken * row_bytes)
                if len(block) < taken * row_bytes or max(block[::row_bytes]) > _LAST_FILTER:
                    raise ImageError("is a damaged PNG: rows of pixels are missing or invalid")
                stream = inflater.unconsumed_tail
                rows -= taken
        surplus = inflater.decompress(stream, 1)
    except zlib.error:
        raise ImageError("is a damaged PNG: its pixels cannot be decompressed") from None
    return inflater.eof and not surplus and not inflater.unused_data

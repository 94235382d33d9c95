"""Reads the orientation from well-formed EXIF, in a fraction of the time that Pillow takes."""

import struct

_BYTE_ORDERS = {b"II*\0": "<", b"MM\0*": ">"}
_ORIENTATION, _X_RESOLUTION, _RESOLUTION_UNIT = 0x0112, 0x011A, 0x0128
_SHORT, _RATIONAL = 3, 5
# Pillow interprets these tags when it opens a JPEG, and may fail if they are of another type.
_REQUIRED_TYPES = {_ORIENTATION: _SHORT, _X_RESOLUTION: _RATIONAL, _RESOLUTION_UNIT: _SHORT}
_TYPE_BYTES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8}
_ENTRY_BYTES = 12


def orientation(block: bytes) -> int | None:
    """The orientation, from 1 to 8, in an EXIF block. None if its first directory is irregular."""
    order = _BYTE_ORDERS.get(block[:4])
    if order is None:
        return None
    try:
        [start] = struct.unpack_from(order + "I", block, 4)
        [entries] = struct.unpack_from(order + "H", block, start)
    except struct.error:
        return None
    end = start + 2 + entries * _ENTRY_BYTES
    if end > len(block):
        return None
    found = 1
    for tag, kind, count, value in struct.iter_unpack(order + "HHII", block[start + 2 : end]):
        if kind not in _TYPE_BYTES:
            return None
        size = count * _TYPE_BYTES[kind]
        if size > 4 and value + size > len(block):  # Longer values are given by their offset.
            return None
        if tag in _REQUIRED_TYPES and (kind, count) != (_REQUIRED_TYPES[tag], 1):
            return None
        if tag == _ORIENTATION:
            found = value & 0xFFFF if order == "<" else value >> 16
    return found if 1 <= found <= 8 else 1

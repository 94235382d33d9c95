"""The sizes past which input is refused. docs/limits.md gives the reasons."""

IMAGE_PIXELS = 178_000_000
IMAGE_SIDE = 65_500
FILE_BYTES = 2**30

CLASSES = 100_000
CELL_CHARACTERS = 1_000_000
LINE_CHARACTERS = 16_000_000
TABLE_COLUMNS = CLASSES + 1_000
TABLE_ROWS = 50_000_000
TABLE_CELLS = 250_000_000
SHEET_CELLS = 50_000_000

SETTINGS_DEPTH = 100
WAYS_TO_A_LINK = 100

ARCHIVE_MEMBERS = 20_000_000
ARCHIVE_EXPANSION = 100
_ARCHIVE_BYTES_ALWAYS_ALLOWED = 2**30


def unpacked_bytes(packed_bytes: int) -> int:
    """The most that an archive of this size may hold."""
    return max(_ARCHIVE_BYTES_ALWAYS_ALLOWED, ARCHIVE_EXPANSION * packed_bytes)

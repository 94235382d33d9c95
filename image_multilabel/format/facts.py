"""The manifest's columns that workers fill in. Apart from it, to spare them importing pyarrow."""

import numpy as np

FACTS = np.dtype(
    [
        ("stored_height", "i4"),
        ("stored_width", "i4"),
        ("height", "i4"),
        ("width", "i4"),
        ("peak", "f4"),
        ("length", "i8"),
        ("crc32c", "u4"),
    ]
)

"""Python's CSV reader, with a limit on cell length that is ours alone.

`csv.field_size_limit` holds for the whole process. It is kept in the extension module `_csv`,
so a second instance of that module has a limit of its own, which no other code or thread sees.
"""

import importlib.util
import io
import re

from image_multilabel import limits

_spec = importlib.util.find_spec("_csv")
assert _spec and _spec.loader
_instance = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(_instance)
_instance.field_size_limit(limits.CELL_CHARACTERS)

reader = _instance.reader
Error = _instance.Error

_NEEDS_QUOTES = re.compile(r'[\t\n\r"]')


def tsv_cell(text: str) -> str:
    """Quotes a cell if it needs it. Before Python 3.13, `csv` leaves a carriage return bare."""
    return '"{}"'.format(text.replace('"', '""')) if _NEEDS_QUOTES.search(text) else text


def tsv_rows(content: str) -> list[tuple[int, list[str]]]:
    """Each row that is not empty, with its line. A cell past the limit ends them as a bad row."""
    rows, found = reader(io.StringIO(content, newline=""), delimiter="\t"), []
    try:
        for cells in filter(None, rows):
            found.append((rows.line_num, cells))
    except Error:
        found.append((rows.line_num, [""]))
    return found

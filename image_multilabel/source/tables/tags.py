"""Splits cells into tags, by the separator that the column gives evidence for."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Collection

from image_multilabel.problems import SourceError, quote
from image_multilabel.source.labelling import setting
from image_multilabel.source.tables.table import as_text
from image_multilabel.source.tables.vocabulary import NUMBER
from image_multilabel.source.text import tidy

NONE = ""
LIST = "[]"
MARKS = ("|", ";", ",", "\n", "、", "，")

_BRACKETS = {"[": "]", "(": ")", "{": "}"}
_QUOTED = re.compile(r"'([^'\\]*)'|\"([^\"\\]*)\"")
_NUMPY_TEXT = re.compile(r"np\.(?:str_|int\d+)\(('[^']*'|\d+)\)")
_ENOUGH_TO_DOUBT = 10


def split(cell: str, separator: str) -> tuple[str, ...] | None:
    """The tags in a cell, in order and with repeats. None if it is a broken list."""
    if separator == LIST:
        parts = _parse_list(cell) if cell[:1] in _BRACKETS else [cell]
        if parts is None:
            return None
    elif separator == NONE:
        parts = [cell]
    else:
        parts = cell.split(None if separator == " " else separator)
    return tuple(tag for part in parts if (tag := tidy(part)))


def are_lists(cells: Collection[str]) -> bool:
    filled = [cell for cell in cells if cell]
    square = sum(
        cell.startswith(("[", '{"choices"')) and cell.endswith(("]", "}")) for cell in filled
    )
    enclosed = sum(_BRACKETS.get(cell[0]) == cell[-1] for cell in filled)
    quoted = any(cell.startswith(('["', "['", '{"choices"')) for cell in filled)
    return quoted or 2 * square >= len(filled) > 0 or enclosed == len(filled) > 0


def detect(cells: Collection[str], known: Collection[str], file: str, *, long: bool) -> str:
    """The separator of a column's distinct cells.

    `known` are the names that the settings mention; `long` says that images commonly repeat.
    """
    if are_lists(cells):
        return LIST
    cells = [cell for cell in cells if cell and cell not in known]
    for mark in MARKS:
        if any(mark in cell for cell in cells):
            _refuse_doubtful_mark(cells, mark, known, file)
            return mark
    return _judge_spaces(cells, known, file, long)


def _judge_spaces(cells: list[str], known: Collection[str], file: str, long: bool) -> str:
    phrases = {cell: words for cell in cells if len(words := cell.split()) > 1}
    if not phrases:
        return NONE
    if all(map(_all_numbers, cells)):
        return " "
    alone = (set(cells) - phrases.keys()) | set(known)
    if long and not any(map(alone.issuperset, phrases.values())):
        return NONE
    if len({word for cell in cells for word in cell.split()}) < len(cells):
        return " "
    with_lone_word = sum(not alone.isdisjoint(words) for words in phrases.values())
    # One "poodle" beside "toy poodle" is too little to split a hundred names on.
    if len(phrases) >= _ENOUGH_TO_DOUBT and 0 < 2 * with_lone_word < len(phrases):
        raise _one_or_several(file, phrases, " ")
    return " " if with_lone_word else NONE


def _refuse_doubtful_mark(cells: list[str], mark: str, known: Collection[str], file: str) -> None:
    uses = Counter(tag for cell in cells for tag in set(split(cell, mark) or ()))
    names = uses.keys() | set(known)
    for other in MARKS:
        for tag in (tag for tag in uses if other in tag and tag not in known):
            if not names.isdisjoint(split(tag, other) or ()):
                raise SourceError.of(
                    "ambiguous labels",
                    file,
                    f"tags are separated by {quote(mark)}, but {quote(tag)} looks like several too",
                    f"If that is one name, say so {setting('separator', mark)}",
                )
    # "tench, Tinca tinca": many cells have commas, and their parts never meet again.
    marked = [cell for cell in cells if mark in cell]
    recurring = sum(any(uses[tag] > 1 for tag in split(cell, mark) or ()) for cell in marked)
    doubtful = len(marked) >= _ENOUGH_TO_DOUBT and 5 * recurring < len(marked)
    if mark == "," and doubtful and not known and not all(map(_all_numbers, uses)):
        raise _one_or_several(file, marked, mark)


def _one_or_several(file: str, cells: Collection[str], separator: str) -> SourceError:
    return SourceError.of(
        "ambiguous labels",
        file,
        f"{quote(min(cells))} may be one class or several",
        f'For one, write separator = "", and for several write {setting("separator", separator)}',
    )


def _parse_list(cell: str) -> list[str] | None:
    """JSON, Python's or NumPy's way of printing a list, or bare words in brackets."""
    if cell[-1] != _BRACKETS[cell[0]]:
        return None
    cell = _NUMPY_TEXT.sub(r"\1", cell)
    inner = cell[1:-1]
    if "'" not in inner and '"' not in inner:
        if not set(inner).isdisjoint("[]"):
            return None
        return inner.split(",") if "," in inner or not _all_numbers(inner) else inner.split()
    if not _QUOTED.sub("", inner).strip(" ,\n"):  # Python would run NumPy's 'a' 'b' together.
        return [single or double for single, double in _QUOTED.findall(inner)]
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                items = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(items, dict):  # Label Studio's CSV
            items = items.get("choices")
        if isinstance(items, list | tuple | set) and all(isinstance(i, str | int) for i in items):
            return [as_text(item) for item in items]
    return None


def _all_numbers(cell: str) -> bool:
    return all(NUMBER.fullmatch(word) for word in cell.split())

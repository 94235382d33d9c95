"""Reads labels that are stored as text: names, several names in one text, or numbers."""

import re
from collections.abc import Sequence

from image_multilabel.extract import label_reading
from image_multilabel.extract.foreign_record import ForeignRecord
from image_multilabel.extract.label_reading import (
    AS_IDS,
    AS_NAMES,
    AS_PLACES,
    AS_VECTOR,
    ForeignLabels,
    LabelDoubtError,
)
from image_multilabel.extract.options import ExtractOptions
from image_multilabel.problems import quote
from image_multilabel.source.files.text import tidy

_SEPARATORS = ("|", ";", ",", "\t", "\n")
_SEPARATORS_ALSO_IN_NAMES = ("+", "/", " ")
_NUMBER = re.compile(r"-?\d{1,18}(\.\d*)?", re.ASCII)
_BETWEEN_NUMBERS = re.compile(r"[\s,;|\[\]()]+")
_BRACKETED = re.compile(r"\[(.*)\]", re.DOTALL)

TextRows = list[list[str] | None]


def decoded(values: Sequence[list[bytes] | None]) -> TextRows | None:
    """None if the bytes are not text."""
    rows = [None if row is None else [v.decode(errors="replace") for v in row] for row in values]
    everything = re.sub(r"[\t\n\r]", "", "".join(text for row in rows for text in row or ()))
    is_text = everything.isprintable() and "\ufffd" not in everything
    # The id 9 or 10 as a byte is nothing but white space.
    return rows if is_text and (everything or not any(any(row or ()) for row in rows)) else None


def numbers(rows: TextRows, *, as_vector: bool) -> list[list[float] | None] | None:
    """The numbers in texts such as `1,0,1` or `[3 5]`. None if there is anything else."""
    if as_vector and _are_bit_strings(rows):
        return [None if row is None else list(map(float, "".join(row).strip())) for row in rows]
    parts = [row and list(filter(None, _BETWEEN_NUMBERS.split(" ".join(row)))) for row in rows]
    if not all(_NUMBER.fullmatch(part) for row in parts for part in row or ()):
        return None
    return [
        None if row is None else [float(p) if "." in p else int(p) for p in row] for row in parts
    ]


def read(
    records: list[ForeignRecord], key: str, rows: TextRows, options: ExtractOptions
) -> ForeignLabels:
    doubt = None
    if separator := options.label_separator:
        rows = [row and [part for text in row for part in _split(text, separator)] for row in rows]
    rows = [row and list(map(tidy, row)) for row in rows]
    if options.label_kind == "places":
        return label_reading.of_places(key, records, rows)
    # TensorFlow's own converters give one class to each text of `.../class/text`.
    if not (separator or options.label_kind or key.endswith("/class/text")):
        _ask_about_lists(records, key, rows)
        doubt = _ask_about_separators(records, key, rows)
    one_each = not separator and all(len(row) == 1 and row[0] for row in rows if row is not None)
    return label_reading.of_names(rows)._replace(one_each=bool(one_each), doubt=doubt)


def _split(text: str, separator: str) -> list[str]:
    if listed := _BRACKETED.fullmatch(text.strip()):
        return [part.strip().strip("'\"") for part in listed[1].split(separator)]
    return text.split(separator)


def _are_bit_strings(rows: TextRows) -> bool:
    texts = {" ".join(row).strip() for row in rows if row} - {""}
    if len(set(map(len, texts))) != 1 or any(text.strip("01") for text in texts):
        return False
    return len(min(texts)) > 2 or min(texts) in ("00", "01")


def _ask_about_lists(records: list[ForeignRecord], key: str, rows: TextRows) -> None:
    """Texts that spell out numbers, and lists whose places seem to matter."""
    filled = [(record, row) for record, row in zip(records, rows, strict=True) if row]
    bits, numeric = _are_bit_strings(rows), numbers(rows, as_vector=False) is not None
    for record, row in filled if numeric else ():
        if bits or _BETWEEN_NUMBERS.search(row[0]):
            cause = f"has the text {quote(row[0])} in `{key}`, which may be several numbers"
            others = [] if bits else [AS_IDS, AS_PLACES]
            raise LabelDoubtError(record, cause, AS_VECTOR, *others, AS_NAMES)
    if len({len(row) for _, row in filled}) == 1 and "/object/" not in key:
        for record, row in filled:
            if len(set(filter(None, row))) < len(list(filter(None, row))):
                cause = (
                    f"has {quote(', '.join(row))} in `{key}`, whose places may differ in meaning"
                )
                raise LabelDoubtError(record, cause, AS_VECTOR, AS_PLACES, AS_NAMES)


def _ask_about_separators(
    records: list[ForeignRecord], key: str, rows: TextRows
) -> LabelDoubtError | None:
    """Raises the doubt, or only returns it where the texts look like `golden retriever`."""
    if any(len(row) > 1 for row in rows if row):  # Whoever has lists needs no separator.
        return None
    texts = {row[0]: record for record, row in zip(records, rows, strict=True) if row}
    doubts = []
    for separator in (*_SEPARATORS, *_SEPARATORS_ALSO_IN_NAMES):
        joined = {text: list(map(tidy, _split(text, separator))) for text in texts}
        joined = {text: parts for text, parts in joined.items() if parts != [text]}
        if not joined:
            continue
        shown = max(joined, key=lambda text: separator in text)
        cause = f"has the text {quote(shown)} in `{key}`, which may be one class or several"
        doubts.append(
            LabelDoubtError(texts[shown], cause, {"label_separator": separator}, AS_NAMES)
        )
        firsts = {parts[0] for parts in joined.values()}
        later = {part for parts in joined.values() for part in parts[1:]}
        parts_recombine = firsts & later or (firsts | later) & texts.keys()
        if separator in shown and (separator in _SEPARATORS or parts_recombine):
            raise doubts[-1]
    return doubts[-1] if doubts else None

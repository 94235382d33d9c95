"""Reads another tool's labels: one id, a list of ids, a multi-hot vector, or names."""

from collections import Counter
from typing import Any

import numpy as np
from natsort import natsorted

from image_multilabel import console
from image_multilabel.labels import Labels
from image_multilabel.problems import quote
from image_multilabel.reading.extract.containers import Record
from image_multilabel.reading.extract.options import Options
from image_multilabel.source.text import tidy

_MOST_IDS_KEPT = 1000
_OTHER_FIELD = "Name another field with --label-key."

_Ids = list[int] | None
_Result = tuple[list[str], list[Labels[int] | None]]


def read(records: list[Record], key: str | None, text_key: str | None, options: Options) -> _Result:
    """The class names, and each record's labels: None if it has none, or -1 for one."""
    values = [record.fields.get(key or "") for record in records]
    is_text = {isinstance(found[0], bytes) for found in values if found is not None and len(found)}
    if key is None or not is_text:
        console.warn(
            "the records have no labels, so add some to labels.csv before you build. "
            "If a field holds them, name it with --label-key."
        )
        return [], [None] * len(records)
    if len(is_text) > 1:
        cause = f"and a later one hold different types in `{key}`"
        raise records[0].error(cause, "Extract their files one by one.")
    if is_text == {True} and options.label_kind is None:
        return _named_labels(records, values)

    ids = [_whole_numbers(found, record) for record, found in zip(records, values, strict=True)]
    length = _vector_length(records[0], key, list(filter(None, ids)), options)
    if length:
        ids = [found and [place for place, flag in enumerate(found) if flag] for found in ids]
    ids = [None if found == [-1] else found for found in ids]
    listed = _listed_names(records[0], key)
    for record, found in zip(records, ids, strict=True):
        if found and min(found) < 0:
            raise record.error(f"has the label {min(found)}", _OTHER_FIELD)
        if found and listed and max(found) >= len(listed):
            cause = f"has the label {max(found)}, and there are {len(listed)} class names"
            raise record.error(cause, "Number the classes from 0, or remove the names.")
    return _numbered_labels(ids, dict(enumerate(listed)) | _texts(records, ids, text_key), length)


def _numbered_labels(ids: list[_Ids], names: dict[int, str], vector_length: int) -> _Result:
    order = sorted({*range(vector_length), *names, *(i for found in ids for i in found or ())})
    if order and not names and order[-1] < _MOST_IDS_KEPT:
        order = list(range(order[-1] + 1))  # An id is all that such a class has, so it must stay.
    titles = [tidy(names.get(label, "")) or str(label) for label in order]
    uses = Counter(titles)
    class_names = [t if uses[t] == 1 else f"{t} ({i})" for i, t in zip(order, titles, strict=True)]
    index = {label: place for place, label in enumerate(order)}
    if order and order[-1] >= len(order):
        console.warn("the ids have gaps, so the classes are numbered anew from 0, in their order.")
    return class_names, [
        None if row is None else Labels(tuple({index[i] for i in row})) for row in ids
    ]


def _listed_names(record: Record, key: str) -> tuple[str, ...]:
    """For `fine_labels`, those in `fine_label_names`; failing that, any that name no field."""
    stem = key.removesuffix("s")
    usual = (f"{stem}_names", "class_names", "label_names", "classes")
    return next((record.name_lists[name] for name in usual if name in record.name_lists), ())


def _texts(records: list[Record], ids: list[_Ids], key: str | None) -> dict[int, str]:
    names: dict[int, str] = {}
    for record, found in zip(records, ids, strict=True):
        texts = [tidy(text.decode(errors="replace")) for text in record.fields.get(key or "") or ()]
        if not found or len(texts) != len(found):
            continue
        for label, text in zip(found, texts, strict=True):
            if text and names.setdefault(label, text) != text:
                cause = f"calls class {label} {quote(text)}, and another {quote(names[label])}"
                raise record.error(cause, f"To go by the names alone: --label-key {key}")
    return names


def _named_labels(records: list[Record], values: list[Any]) -> _Result:
    rows = []
    for record, found in zip(records, values, strict=True):
        texts = [value.decode(errors="replace") for value in found or ()]
        if not all(text.isprintable() and "\ufffd" not in text for text in texts):
            remedy = "If each byte is a label, say how to read them: --label-kind ids or multi-hot."
            raise record.error("has labels that are neither numbers nor text", remedy)
        rows.append(None if found is None else set(filter(None, map(tidy, texts))))
    names = natsorted({name for row in rows for name in row or ()})
    index = {name: place for place, name in enumerate(names)}
    return names, [None if row is None else Labels(tuple(index[n] for n in row)) for row in rows]


def _whole_numbers(values: Any, record: Record) -> _Ids:
    if values is None:
        return None
    packed = len(values) and isinstance(values[0], bytes)
    numbers = list(values[0]) if packed else np.ravel(values).tolist()
    if not all(float(number).is_integer() for number in numbers):
        raise record.error("has labels that are not whole numbers", _OTHER_FIELD)
    return list(map(int, numbers))


def _vector_length(first: Record, key: str, rows: list[list[int]], options: Options) -> int:
    """0 if the rows are lists of ids."""
    lengths = {len(row) for row in rows}
    length = max(lengths) if len(lengths) == 1 else 0
    possible = length and all(value in (0, 1) for row in rows for value in row)
    if options.label_kind == "multi-hot":
        if not possible:
            raise first.error("or a later one is no multi-hot vector", "Try --label-kind ids.")
        return length
    if options.label_kind == "ids" or "/object/" in key or length < 2:
        return 0
    # A list of ids repeats none, and a vector of three or more must.
    repeats = any(len(set(row)) < len(row) for row in rows)
    all_alike = len(set(map(tuple, rows))) == 1
    if (possible and all_alike and not repeats) or (repeats and not possible):
        cause = "has labels that may be a list of class ids or a vector with a place for each class"
        raise first.error(cause, "Say which: --label-kind ids, or --label-kind multi-hot.")
    return length if possible else 0

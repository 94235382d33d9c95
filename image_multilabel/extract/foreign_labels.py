"""Reads another tool's labels: one id, a list of ids, a multi-hot vector, or names."""

import re
from collections import Counter, defaultdict
from typing import Any

import numpy as np
from natsort import natsorted

from image_multilabel.extract.containers import Record
from image_multilabel.extract.options import Options
from image_multilabel.labels import Labels
from image_multilabel.problems import count, quote
from image_multilabel.source.files.text import tidy

_MOST_IDS_KEPT = 1000
_LARGEST_PACKED_ID = 2**16 - 1
_OTHER_FIELD = "Name another field with --label-key."

_Ids = list[int] | None
_Result = tuple[list[str], list[Labels[int] | None], list[str]]


def read(records: list[Record], key: str | None, text_key: str | None, options: Options) -> _Result:
    """The class names, each record's labels (None if it has none, or -1 for one), and warnings."""
    values = [record.fields.get(key or "") for record in records]
    is_text = {isinstance(found[0], bytes) for found in values if found is not None and len(found)}
    if key is None or not is_text:
        warning = (
            "the records have no labels, so add some to labels.csv before you build. "
            "If a field holds them, name it with --label-key."
        )
        return [], [None] * len(records), [warning]
    if len(is_text) > 1:
        cause = f"and a later one hold different types in `{key}`"
        raise records[0].error(cause, "Extract their files one by one.")
    if is_text == {True} and options.label_kind is None:
        return _named_labels(records, values)

    if is_text == {True}:
        values = _unpacked(values, 1 if options.label_kind == "multi-hot" else _LARGEST_PACKED_ID)
    ids = [_whole_numbers(found, record) for record, found in zip(records, values, strict=True)]
    if options.label_kind is None and "/object/" not in key:
        _refuse_mixed_kinds(records, ids)
    length = _vector_length(records[0], key, list(filter(None, ids)), options)
    if length:
        ids = [found and [place for place, flag in enumerate(found) if flag] for found in ids]
    unlabelled = ids.count([-1])
    ids = [None if found == [-1] else found and _without_padding(found) for found in ids]
    listed = _listed_names(records[0], key)
    for record, found in zip(records, ids, strict=True):
        if found and min(found) < 0:
            raise record.error(f"has the label {min(found)}", _OTHER_FIELD)
        if found and listed and max(found) >= len(listed):
            cause = f"has the label {max(found)}, and there are {len(listed)} class names"
            raise record.error(cause, "Number the classes from 0, or remove the names.")
    names = dict(enumerate(listed)) | _texts(records, ids, text_key)
    class_names, labels, warnings = _numbered_labels(ids, names, length)
    if unlabelled:
        warnings.append(f"the label -1, of {count(unlabelled, 'record')}, is taken for no label.")
    return class_names, labels, warnings


def _numbered_labels(ids: list[_Ids], names: dict[int, str], vector_length: int) -> _Result:
    order = sorted({*range(vector_length), *names, *(i for found in ids for i in found or ())})
    if order and not names and order[-1] < _MOST_IDS_KEPT:
        order = list(range(order[-1] + 1))  # An id is all that such a class has, so it must stay.
    titles = [tidy(names.get(label, "")) or str(label) for label in order]
    uses = Counter(titles)
    class_names = [t if uses[t] == 1 else f"{t} ({i})" for i, t in zip(order, titles, strict=True)]
    index = {label: place for place, label in enumerate(order)}
    labels = [None if row is None else Labels(tuple({index[i] for i in row})) for row in ids]
    gaps = "the ids have gaps, so the classes are numbered anew from 0, in their order."
    return class_names, labels, [gaps] if order and order[-1] >= len(order) else []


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
            remedy = "If they are an array's bytes, say of what: --label-kind ids or multi-hot."
            raise record.error("has labels that are neither numbers nor text", remedy)
        rows.append(None if found is None else set(filter(None, map(tidy, texts))))
    names = natsorted({name for row in rows for name in row or ()})
    index = {name: place for place, name in enumerate(names)}
    labels = [None if row is None else Labels(tuple(index[n] for n in row)) for row in rows]
    return names, labels, []


def _unpacked(values: list[Any], largest: int) -> list[Any]:
    """Numbers out of text, or out of an array's bytes: of the widest type that gives labels."""
    rows = [b" ".join(found) if found else b"" for found in values]
    if all(re.fullmatch(rb"[\d ,]*", row) for row in rows):
        numbers = [list(map(int, re.findall(rb"\d{1,18}", row))) for row in rows]
    else:
        rows = [b"".join(found or ()) for found in values]
        for kind in map(np.dtype, ("<i8", "<f8", "<i4", "<f4", "u1")):
            if not any(len(row) % kind.itemsize for row in rows):
                distinct = np.unique(np.frombuffer(b"".join(rows), kind)).tolist()
                if all(-1 <= number <= largest and number % 1 == 0 for number in distinct):
                    break
        numbers = [np.frombuffer(row, kind).tolist() for row in rows]
    return [None if found is None else row for found, row in zip(values, numbers, strict=True)]


def _without_padding(ids: list[int]) -> list[int]:
    while ids and ids[-1] == -1:
        ids.pop()
    return ids


def _refuse_mixed_kinds(records: list[Record], ids: list[_Ids]) -> None:
    """Vectors in one file or split, and ids or longer vectors in another."""
    if len({len(row) for row in ids if row}) < 2:
        return
    parts: dict[tuple[str, str], list[tuple[Record, list[int]]]] = defaultdict(list)
    for record, row in zip(records, ids, strict=True):
        if row:
            parts[record.file, record.split].append((record, row))
    for (first, vector), *rest in parts.values():
        rows = [vector, *(row for _, row in rest)]
        if len(vector) > 1 and all(len(row) == len(vector) and {*row} <= {0, 1} for row in rows):
            raise first.error(
                f"of {first.split} has a vector of {len(vector)} labels, and others have not",
                "Save all labels alike. If they are lists of ids, say so: --label-kind ids.",
            )


def _whole_numbers(values: Any, record: Record) -> _Ids:
    if values is None:
        return None
    if np.ndim(values) > 1:
        raise record.error(f"has labels of the shape {np.shape(values)}", _OTHER_FIELD)
    numbers = np.ravel(values).tolist()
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

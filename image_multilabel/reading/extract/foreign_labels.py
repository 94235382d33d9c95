"""Reads another tool's labels: one id, a list of ids, a multi-hot vector, or names."""

from collections import Counter
from typing import Any

import numpy as np
from natsort import natsorted

from image_multilabel import console, limits
from image_multilabel.labels import Labels
from image_multilabel.problems import quote
from image_multilabel.reading.extract.containers import Record
from image_multilabel.reading.extract.options import Options
from image_multilabel.source.text import tidy


def read(
    records: list[Record], key: str | None, text_key: str | None, options: Options
) -> tuple[list[str], list[Labels[int] | None]]:
    """The class names, and each record's labels: None if it has none, or -1 for one."""
    values = [record.fields.get(key or "") for record in records]
    filled = [found for found in values if found is not None and len(found)]
    if not filled:
        console.warn("the records have no labels. If a field holds them, name it with --label-key.")
        return [], [None] * len(records)
    if isinstance(filled[0][0], bytes) and options.label_kind is None:
        return _named_labels(records, values)

    numbers = [
        None if found is None else _whole_numbers(found, r)
        for r, found in zip(records, values, strict=True)
    ]
    vectors = _are_vectors(records[0], [found for found in numbers if found], options)
    ids = [
        found and [i for i, flag in enumerate(found) if flag] if vectors else found
        for found in numbers
    ]
    ids = [None if found == [-1] else found for found in ids]
    names = dict(enumerate(records[0].class_names))
    for record, found in zip(records, ids, strict=True):
        if found and min(found) < 0:
            raise record.error(
                f"has the label {min(found)}", "Name another field with --label-key."
            )
        texts = [
            tidy(text.decode(errors="replace")) for text in record.fields.get(text_key or "") or ()
        ]
        for label, text in (
            zip(found or (), texts, strict=False) if len(texts) == len(found or ()) else ()
        ):
            if text and names.setdefault(label, text) != text:
                cause = (
                    f"calls class {label} {quote(text)}, and another calls it {quote(names[label])}"
                )
                raise record.error(cause, f"To go by the names alone: --label-key {text_key}")
    used = {label for found in ids for label in found or ()} | names.keys()
    order = range(len(next(filter(None, numbers)))) if vectors else sorted(used)
    if len(order) > limits.CLASSES:
        raise records[0].error(
            f"is among {len(order):,} classes, past the limit", "Check --label-key."
        )
    titles = [tidy(names.get(label, "")) or str(label) for label in order]
    uses = Counter(titles)
    class_names = [
        t if uses[t] == 1 else f"{t} ({label})" for label, t in zip(order, titles, strict=True)
    ]
    index = {label: place for place, label in enumerate(order)}
    return class_names, [
        None if found is None else Labels(tuple({index[i] for i in found})) for found in ids
    ]


def _named_labels(
    records: list[Record], values: list[Any]
) -> tuple[list[str], list[Labels[int] | None]]:
    rows = []
    for record, found in zip(records, values, strict=True):
        texts = [value.decode(errors="replace") for value in found or ()]
        if not all(text.isprintable() and "\ufffd" not in text for text in texts):
            remedy = "If each byte is a label, say how to read them: --label-kind ids or multi-hot."
            raise record.error("has labels that are neither numbers nor text", remedy)
        rows.append(None if found is None else set(filter(None, map(tidy, texts))))
    names = natsorted({name for row in rows for name in row or ()})
    index = {name: place for place, name in enumerate(names)}
    return names, [
        None if row is None else Labels(tuple(index[name] for name in row)) for row in rows
    ]


def _whole_numbers(values: Any, record: Record) -> list[int]:
    numbers = (
        list(values[0])
        if len(values) and isinstance(values[0], bytes)
        else np.ravel(values).tolist()
    )
    if not all(float(number).is_integer() for number in numbers):
        raise record.error(
            "has labels that are not whole numbers", "Name another field with --label-key."
        )
    return list(map(int, numbers))


def _are_vectors(first: Record, rows: list[list[int]], options: Options) -> bool:
    lengths = {len(row) for row in rows}
    possible = len(lengths) == 1 and all(value in (0, 1) for row in rows for value in row)
    if options.label_kind == "multi-hot" and not possible:
        raise first.error(
            "or a later one is no multi-hot vector like the rest", "Try --label-kind ids."
        )
    if options.label_kind:
        return options.label_kind == "multi-hot"
    # Lists of ids never repeat one.
    repeats = any(len(set(row)) < len(row) for row in rows)
    unsure = possible and lengths == {2} and not repeats and len(set(map(tuple, rows))) == 1
    signs = len(lengths) == 1 and repeats and {v for row in rows for v in row} <= {-1, 0, 1, 2}
    if unsure or (signs and not possible and "object" not in "".join(first.fields)):
        cause = "has labels that may be a list of class ids or a vector with a place for each class"
        raise first.error(cause, "Say which: --label-kind ids, or --label-kind multi-hot.")
    return possible and lengths != {1}

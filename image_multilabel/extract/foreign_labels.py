"""Reads another tool's labels, and tries every flag before a message suggests it."""

import dataclasses
from collections.abc import Sequence

from image_multilabel.extract import label_flags, label_numbers, label_texts, pickles, roles
from image_multilabel.extract.foreign_record import ForeignRecord
from image_multilabel.extract.label_reading import (
    AS_IDS,
    AS_VECTOR,
    Answer,
    ForeignLabels,
    LabelDoubtError,
)
from image_multilabel.extract.options import ExtractOptions
from image_multilabel.problems import SourceError, count, listing, printable, shell_word

_MOST_FIELDS_TRIED = 5
_SHELL_SPELLINGS = {"\t": r"$'\t'", "\n": r"$'\n'"}


def read(
    records: list[ForeignRecord], keys: Sequence[str], options: ExtractOptions
) -> ForeignLabels:
    """`records` have the fields of `keys`, and those that could hold labels too."""
    try:
        found = _read(records, keys, options)
    except LabelDoubtError as doubt:
        choices = _choices(records, keys, options, doubt.answers)
        remedy = (
            f"Say how to read it: {choices}." if choices else "Name another field with --label-key."
        )
        raise doubt.record.error(doubt.cause, remedy) from None
    warnings = list(found.warnings)
    if found.doubt:
        choices = _choices(records, keys, options, found.doubt.answers)
        warnings.append(
            f"record {found.doubt.record.number} {found.doubt.cause}. "
            f"It is taken for one. To settle it: {choices}."
        )
    return found._replace(warnings=[*warnings, *_unused_fields(records, keys, options)])


def _read(
    records: list[ForeignRecord], keys: Sequence[str], options: ExtractOptions
) -> ForeignLabels:
    if len(keys) > 1:
        return label_flags.read_fields(records, keys)
    key, kind = "".join(keys), options.label_kind
    values = [record.fields.get(key) for record in records]
    filled = [(r, v[0]) for r, v in zip(records, values, strict=True) if v is not None and len(v)]
    if not filled:
        warning = "the records have no labels, so add some to labels.csv before you build."
        return ForeignLabels([], [None] * len(records), [warning])
    first, value = filled[0]
    if any(isinstance(other, bytes) != isinstance(value, bytes) for _, other in filled):
        cause = f"and a later one hold different types in `{key}`"
        raise first.error(cause, "Extract their files one by one.")
    if not isinstance(value, bytes):
        return label_numbers.read(records, key, values, kind)
    if pickles.is_one(value):
        raise pickles.refusal(first.file, f"`{key}` of record {first.number}")

    if (texts := label_texts.decoded(values)) is None:
        if kind in (None, "names"):
            cause = f"has bytes in `{key}` that are not text, and may be those of an array"
            raise LabelDoubtError(first, cause, AS_VECTOR, AS_IDS)
        assert kind
        return label_numbers.read(records, key, label_numbers.from_array_bytes(values, kind), kind)
    if kind in (None, "names"):
        return label_texts.read(records, key, texts, options)
    if separator := options.label_separator:
        spaced = [row and [text.replace(separator, " ") for text in row] for row in texts]
    else:
        spaced = texts
    if (numbers := label_texts.numbers(spaced, as_vector=kind == "multi-hot")) is not None:
        return label_numbers.read(records, key, numbers, kind)
    if kind == "places":
        return label_texts.read(records, key, texts, options)
    raise LabelDoubtError(
        first, f"has text in `{key}` that is not numbers", {"label_kind": "names"}
    )


def _choices(
    records: list[ForeignRecord],
    keys: Sequence[str],
    options: ExtractOptions,
    answers: Sequence[Answer],
) -> str:
    """The answers that work, as flags, each with the classes that it gives."""
    working = []
    for answer in answers:
        try:
            names = _read(records, keys, dataclasses.replace(options, **answer)).class_names  # type: ignore[arg-type]
        except LabelDoubtError as doubt:
            if "label_key" in answer:  # Another field may need a second flag.
                further = [
                    answer | more for more in doubt.answers if not more.items() <= answer.items()
                ]
                working += [_choices(records, keys, options, further)] if len(answer) == 1 else []
        except SourceError:
            continue
        else:
            flags = " ".join(
                f"--{name.replace('_', '-')} {_SHELL_SPELLINGS.get(value) or shell_word(value)}"
                for name, value in answer.items()
            )
            if names:
                working.append(f"{flags} ({count(len(names), 'class')}: {listing(names)})")
    return printable("; or ".join(filter(None, working)))


def _unused_fields(
    records: list[ForeignRecord], keys: Sequence[str], options: ExtractOptions
) -> list[str]:
    present = {key for record in records for key, values in record.fields.items() if len(values)}
    used = {*keys, *map(label_numbers.text_key, keys)}
    unused = sorted(present - used - set(map(label_numbers.text_key, present - used)))
    flags = label_flags.fields_among(records, unused)
    if flags and len(keys) > 1:
        flags = [*keys, *flags]
    groups = [[key] for key in unused]
    if len(flags) > 1:
        groups = [flags, *([key] for key in unused if key not in flags)]
    warnings = []
    for group in groups[:_MOST_FIELDS_TRIED]:
        choices = _choices(records, group, options, [{"label_key": roles.label_key_naming(group)}])
        names = listing(f"`{key}`" for key in group if key not in keys)
        remedy = f"To take the labels from there: {choices}" if choices else "No flag reads it"
        warnings.append(f"what is in {names} could be labels, and is left out. {remedy}.")
    if rest := [f"`{key}`" for group in groups[_MOST_FIELDS_TRIED:] for key in group]:
        warnings.append(f"more fields that could be labels are left out: {listing(rest, 50)}.")
    return warnings

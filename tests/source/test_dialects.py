"""A random labelling in a random dialect is read back or refused, and never read otherwise."""

import csv
import io
import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from image_multilabel import SourceError
from image_multilabel.source.tables import tags
from tests.helpers import labels_of, plan

CLASSES = ["oak", "Birch", "Käfer", "café", "кот", "白猫", "N/A", "sci-fi", "o'clock", "x2", "NA"]
PHRASES = ["red kite", "snowy owl", "low tide"]
STEMS = ["{:03}", "{}", "IMG_{}", "shot {}", "é{}", "v1.{}"]
FLAGS = [
    ("1", "0"),
    ("1.0", "0.0"),
    ("1,0", "0,0"),
    ("TRUE", "false"),
    ("Yes", "no"),
    ("x", ""),
    ("1", "-1"),
]


def random_table(chance, labelling, classes):
    """Rows of cells, the first of them the header."""
    layout = chance.choice(["wide", "tags", "list", "long"])
    key = chance.choice(["file", "photo_id", "Image Name", "id"])
    if layout == "wide":
        yes, no = chance.choice(FLAGS)
        rows = [
            [name, *(yes if c in has else no for c in classes)] for name, has in labelling.items()
        ]
        return [[key, *classes], *rows]
    if layout == "long":
        return [
            [key, "label"],
            *([name, c] for name, has in labelling.items() for c in has or [""]),
        ]
    marks = ["|", ";", ",", ", ", " ; "] + [" "] * (not set(classes) & set(PHRASES))
    write = chance.choice([repr, json.dumps]) if layout == "list" else chance.choice(marks).join
    return [[key, "tags"], *([name, write(has)] for name, has in labelling.items())]


def saved(chance, rows):
    if chance.random() < 0.3:
        rows = [[*row[1:], row[0]] for row in rows]
    if chance.random() < 0.3:
        rows = [["" if n == 0 else str(n - 1), *row] for n, row in enumerate(rows)]
    if chance.random() < 0.3:
        rows = [[f" {cell} " for cell in row] for row in rows]
    if chance.random() < 0.3:
        rows = [[*row, "", ""] for row in rows]
    if chance.random() < 0.3:
        rows.insert(chance.randrange(len(rows)), chance.choice([[], [""] * len(rows[0])]))
    if chance.random() < 0.3:
        rows = [["Survey of spring"], *[[]] * chance.randrange(2), *rows]
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=chance.choice(",;\t|"),
        lineterminator=chance.choice(["\n", "\r\n", "\r"]),
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(rows)
    encodings = [
        "utf-8",
        "utf-8-sig",
        "utf-16",
        "utf-16-be",
        "cp1252",
        "cp1251",
        "gbk",
        "shift_jis",
    ]
    for encoding in chance.sample(encodings, len(encodings)):
        if text.getvalue().encode(encoding, "replace").decode(encoding) == text.getvalue():
            return text.getvalue().encode(encoding), encoding
    raise AssertionError


@pytest.mark.parametrize("seed", range(10))
def test_a_table_is_read_back_or_refused(seed, tmp_path):
    chance, read_back = random.Random(seed), 0
    for attempt in range(50):
        folder = tmp_path / str(attempt)
        (folder / "photos").mkdir(parents=True)
        classes = chance.sample(CLASSES + PHRASES, chance.randint(2, 5))
        stem = chance.choice(STEMS)
        # Each class also stands alone once: without that, "a b" is rightly taken for one name.
        sets = [[name] for name in classes]
        sets += [chance.sample(classes, chance.randint(0, 2)) for _ in range(chance.randint(0, 12))]
        chance.shuffle(sets)
        truth = {f"photos/{stem.format(n)}.jpg": has for n, has in enumerate(sets)}
        for name in truth:
            (folder / name).touch()
        spell = chance.choice(
            [
                lambda name: name,
                lambda name: name[7:],
                lambda name: name[7:-4],
                lambda name: name.upper(),
                lambda name: "C:\\old\\" + name.replace("/", "\\"),
                lambda name: f"/mnt/old/{name}",
            ]
        )
        labelling = {spell(name): truth[name] for name in chance.sample(list(truth), len(truth))}
        data, encoding = saved(chance, random_table(chance, labelling, classes))
        (folder / "labels.csv").write_bytes(data)
        try:
            made = plan(folder)
            if any(warning.kind == "guessed encoding" for warning in made.warnings):
                made = plan(folder, labels={"encoding": encoding})
        except SourceError:
            continue
        found = labels_of(made)
        read_back += 1
        assert {n: set(has) for n, has in found.items()} == {
            n: set(has) for n, has in truth.items()
        }, data
    assert read_back >= 35  # Some are refused: not all bytes can be taken for cp1252.


NAMES = st.text(st.characters(categories=["L", "N", "P", "S"], max_codepoint=0x24F), min_size=1)


@given(st.lists(NAMES, max_size=5), st.sampled_from([repr, json.dumps]))
def test_any_list_of_names_is_parsed_back(names, write):
    assert tags.split(write(names), tags.LIST) == tuple(names)


@given(st.text("[](){}'\",:\\ ab1", max_size=20))
def test_a_broken_list_is_reported_and_never_raises(cell):
    found = tags.split(cell, tags.LIST)
    assert found is None or all(tag and tag == tag.strip() for tag in found)

"""Planning leaves the caller's process as it was."""

import csv
import gc

import pytest

from image_multilabel import SourceError, limits
from tests.helpers import make_source, plan


@pytest.fixture
def small_csv_limit():
    before = csv.field_size_limit(100)
    yield 100
    csv.field_size_limit(before)


def with_note_of(length, source):
    table = f"image,cat,dog,notes\na.jpg,1,0,{'x' * length}\nb.jpg,0,1,y\n"
    make_source(source, ["a.jpg", "b.jpg"], {"labels.csv": table})


def test_the_longest_cell_is_read_whatever_the_callers_limit(source, small_csv_limit):
    with_note_of(limits.CELL_CHARACTERS, source)
    assert plan(source).class_names == ("cat", "dog")
    assert csv.field_size_limit() == small_csv_limit
    assert gc.isenabled()


def test_an_error_leaves_the_csv_limit_and_the_collector_alone(source, small_csv_limit):
    with_note_of(limits.CELL_CHARACTERS + 1, source)
    with pytest.raises(SourceError, match="a cell of too many characters"):
        plan(source)
    assert csv.field_size_limit() == small_csv_limit
    assert gc.isenabled()

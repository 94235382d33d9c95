"""Label files of a clone that was made without Git LFS."""

import pytest

from image_multilabel import SourceError
from tests.helpers import labels_of, make_source, plan

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'5e' * 32}\nsize 4096\n"
IMAGES = ["elk/a1.jpg", "owl/b2.jpg"]
TABLE = {"t.csv": "file,tags\na1.jpg,sea\nb2.jpg,sky\n"}


@pytest.mark.parametrize("images", [IMAGES, ["a1.jpg", "b2.jpg"]])
@pytest.mark.parametrize(
    "names",
    [
        *(["labels.csv"], ["data.tsv"], ["t.txt"], ["t.xlsx"], ["t.parquet"], ["metadata.jsonl"]),
        *(["annotations/instances.json"], ["annotations.xml"], ["train.lst"]),
        *([f"labels/a1.{end}", f"labels/b2.{end}"] for end in ("txt", "json", "xml")),
    ],
    ids="+".join,
)
def test_pointers_in_place_of_the_labels_are_refused(source, images, names):
    make_source(source, images, dict.fromkeys(names, POINTER))
    with pytest.raises(SourceError, match="git lfs pull") as refused:
        plan(source)
    assert [problem.file for problem in refused.value.problems] == names


@pytest.mark.parametrize("name", ["more.csv", "more.json"])
@pytest.mark.parametrize("key", ["files", "rename", "corrections"])
def test_a_pointer_that_a_setting_names_is_refused(source, key, name):
    make_source(source, IMAGES, TABLE | {name: POINTER})
    with pytest.raises(SourceError, match=f"^{name}: .*git lfs pull"):
        plan(source, labels={key: name})


@pytest.mark.parametrize("name", ["val.csv", "val_labels.json"])
def test_a_pointer_beside_other_labels_gets_a_warning(source, name):
    made = plan(make_source(source, IMAGES, TABLE | {name: POINTER}))
    assert labels_of(made) == {"elk/a1.jpg": ["sea"], "owl/b2.jpg": ["sky"]}
    assert [(one.file, one.kind) for one in made.warnings] == [(name, "Git LFS pointer")]


def test_pointers_to_other_things_are_ignored(source):
    made = plan(make_source(source, IMAGES, {"model.json": POINTER, "film.mp4": POINTER}))
    assert (made.class_names, made.warnings) == (("elk", "owl"), [])

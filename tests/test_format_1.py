"""What users stored with the first release. The files in format_1/ are never made anew."""

import hashlib
import json
import os
import shutil

import pyarrow.parquet
import pytest
import tensorflow_datasets as tfds

from image_multilabel import Builder, Dataset
from tests.helpers import ROOT, contents

FORMAT_1 = ROOT / "tests/format_1"
FINGERPRINT = "07fd952fc488b5ed1ac8b3f22264c3cf99751a8927fe7aee022224bf1a075481"
SHAPES = {
    "resized_jpegs": (16, 24, 3),
    "raw": (4, 4, 1),
    "single": (5, 6, 3),
    "array_record": (5, 6, 3),
    "many_classes": (5, 6, 3),
}


def stored_json(data_dir, name, file):
    return json.loads((data_dir / name / "1.0.0" / file).read_text())


def test_a_dataset_of_format_1_opens_whole_and_keeps_its_fingerprint(tmp_path, command):
    """These files stand for what users have stored. They are never made anew."""
    folder = shutil.copytree(FORMAT_1, tmp_path / "copy")
    before, built = contents(folder), folder / "built"
    assert "is whole" in command("verify", "sample", "--data-dir", built)
    assert FINGERPRINT in command("info", "sample", "--data-dir", built)
    assert "already built" in command("build", folder / "source", "--data-dir", built)
    assert {
        name: data for name, data in contents(folder).items() if not name.endswith("0.lock")
    } == before

    data = Dataset("sample", built)
    example = data["café.png"]
    assert data.class_names == ["sun", "Straße"]
    assert (example["labels"].tolist(), example["label_mask"].tolist()) == ([1, 0], [1, 0])
    assert (example["image"].shape, example["age"]) == ((4, 4, 3), 1.5)
    assert len(tfds.load("sample:1.0.0", split="all", data_dir=built)) == 6

    command("build", folder / "source", "--data-dir", tmp_path / "anew")
    assert FINGERPRINT in command("info", "sample", "--data-dir", tmp_path / "anew")
    assert sorted(os.listdir(tmp_path / "anew/sample/1.0.0")) == sorted(
        os.listdir(built / "sample/1.0.0")
    )


def test_the_fingerprint_is_as_the_format_page_specifies():
    folder = FORMAT_1 / "built/sample/1.0.0"
    metadata = json.loads((folder / "metadata.json").read_text())
    lines = [[metadata["class_names"], metadata["record_settings"]]]
    for row in (
        pyarrow.parquet.read_table(folder / "manifest.parquet").sort_by("filename").to_pylist()
    ):
        labels = [row[column] for column in ("labels", "negative", "unknown", "rest_unknown")]
        lines.append(
            [row["filename"], row["sha256"], row["split"], labels, [*row["fields"].values()]]
        )
    text = "".join(json.dumps(line, separators=(",", ":"), sort_keys=True) + "\n" for line in lines)
    assert hashlib.sha256(text.encode()).hexdigest() == FINGERPRINT


@pytest.mark.parametrize("name", SHAPES)
def test_each_kind_of_record_is_read_and_confirmed(name, tmp_path, command):
    folder = shutil.copytree(FORMAT_1 / name, tmp_path / "copy")
    built, before = folder / "built", contents(folder / "built" / name)
    assert "is whole" in command("verify", name, "--data-dir", built)
    assert "already built" in command("build", folder / "source", "--data-dir", built)
    assert contents(built / name) == before

    data = Dataset(name, built)
    examples = sorted(data.examples(), key=lambda example: example["filename"])
    assert {example["image"].shape for example in examples} == {SHAPES[name]}
    assert [example["labels"][:2].tolist() for example in examples] == [
        [1, 0],
        [0, 1],
        [1, 0] if name == "single" else [1, 1],
        [0, 1],
    ]
    [(images, labels, *_)] = data.batches("train", 4)
    assert images.shape == (4, *SHAPES[name])
    assert labels.shape == ((4,) if name == "single" else (4, len(data.class_names)))


@pytest.mark.parametrize("name", SHAPES)
def test_each_source_still_gives_the_same_features_and_fingerprint(name, data_dir):
    source, built = FORMAT_1 / name / "source", FORMAT_1 / name / "built"
    file_format = stored_json(built, name, "dataset_info.json")["fileFormat"]
    Builder(source=source, data_dir=data_dir, file_format=file_format).download_and_prepare()
    old, new = (stored_json(folder, name, "metadata.json") for folder in (built, data_dir))
    for key in ("format_version", "fingerprint", "record_settings", "positives", "image_shape"):
        assert new[key] == old[key]
    old, new = (stored_json(folder, name, "features.json") for folder in (built, data_dir))
    assert new == old

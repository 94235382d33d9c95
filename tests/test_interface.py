"""What programs may rely on. A later release may add to these lists, and never take from them."""

import hashlib
import inspect
import json
import os
import shutil

import pyarrow.parquet
import pytest
import tensorflow_datasets as tfds
import typer.main

import image_multilabel
from image_multilabel import Builder, Dataset, cli, settings
from tests.helpers import ROOT, contents

FORMAT_1 = ROOT / "tests/format_1"
FINGERPRINT = "07fd952fc488b5ed1ac8b3f22264c3cf99751a8927fe7aee022224bf1a075481"


def test_python_names():
    assert sorted(image_multilabel.__all__) == ["Builder", "Dataset", "SourceError", "build"]
    members = {name for name in vars(Dataset) if not name.startswith("_")}
    assert members == {"class_names", "table", "pos_weight", "batches", "examples", "show"}
    problem = image_multilabel.SourceError.of("kind", "file", "cause", "remedy").problems[0]
    assert problem._fields == ("kind", "file", "line", "cause", "remedy", "image")


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (Builder, "source data_dir version file_format workers config"),
        (
            image_multilabel.build,
            "source table data_dir overwrite workers register_checksums settings",
        ),
        (Dataset, "name data_dir"),
        (Dataset.pos_weight, "self split"),
        (Dataset.batches, "self split batch_size shuffle seed dtype size drop_remainder"),
        (Dataset.examples, "self split"),
        (Dataset.show, "self split label files count"),
    ],
)
def test_arguments(function, arguments):
    assert list(inspect.signature(function).parameters) == arguments.split()


def test_commands_and_flags():
    data_dir = "--data-dir --data_dir"
    flags = {
        name: " ".join(flag for option in command.params for flag in option.opts if flag[0] == "-")
        for name, command in typer.main.get_command(cli.app).commands.items()
    }
    assert flags == {
        "init": "--size --val --test",
        "check": "--json --workers",
        "build": f"{data_dir} --overwrite --workers --register-checksums --register_checksums",
        "info": data_dir,
        "show": f"--out --split --label --file --count {data_dir}",
        "report": f"--out {data_dir}",
        "diff": f"--json {data_dir}",
        "verify": data_dir,
        "publish": f"--to {data_dir}",
        "pull": f"--from {data_dir}",
        "extract": f"--to --shape --image-key --label-key --name-key "
        f"--label-kind --max-value {data_dir}",
    }


@pytest.mark.parametrize(
    ("section", "keys"),
    [
        (
            settings.Settings,
            "name version description homepage license citation on_error "
            "downloads checksums images labels splits",
        ),
        (settings.ImageSettings, "paths size fit channels format quality background max_value"),
        (
            settings.LabelSettings,
            "files image_column columns tags_column separator value_column pattern join classes "
            "rename no_label values single keep encoding",
        ),
        (settings.SplitSettings, "fractions group_by column unlabelled seed"),
    ],
)
def test_settings_and_that_each_is_documented(section, keys):
    assert list(section.model_fields) == keys.split()
    page = (ROOT / "docs/settings.md").read_text()
    assert [key for key in keys.split() if f"`{key}`" not in page and f"[{key}]" not in page] == []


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

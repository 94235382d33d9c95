"""Nothing that a release offered to programs is missing or changed. Additions need no edit here."""

import inspect
import json

import pytest
import typer.main

import image_multilabel
from image_multilabel import Builder, Dataset, cli, settings
from tests.helpers import ROOT

REQUIRED = inspect.Parameter.empty
DATA_DIR = "--data-dir --data_dir"


def test_python_names():
    assert {"Builder", "Dataset", "SourceError", "build"} <= set(image_multilabel.__all__)
    assert {"class_names", "table", "pos_weight", "batches", "examples", "show"} <= {*dir(Dataset)}
    problem = image_multilabel.SourceError.of("kind", "file", "cause", "remedy").problems[0]
    assert problem._fields == ("kind", "file", "line", "cause", "remedy", "image")


@pytest.mark.parametrize(
    ("function", "positional", "keywords"),
    [
        (
            Builder,
            {},
            dict.fromkeys(["source", "data_dir", "version", "file_format", "workers", "config"]),
        ),
        (
            image_multilabel.build,
            {"source": REQUIRED},
            dict.fromkeys(["table", "data_dir", "workers"])
            | {"overwrite": False, "register_checksums": False, "settings": REQUIRED},
        ),
        (Dataset, {"name": REQUIRED, "data_dir": None}, {}),
        (Dataset.pos_weight, {"split": "train"}, {}),
        (
            Dataset.batches,
            {"split": "train", "batch_size": 32},
            # `dtype` was "uint8", the only stored type. None stands for the stored type.
            {"shuffle": False, "seed": None, "dtype": None, "size": None}
            | {"drop_remainder": False},
        ),
        (Dataset.examples, {"split": "train"}, {}),
        (Dataset.show, {"split": None}, {"label": None, "files": (), "count": 24}),
    ],
)
def test_arguments_keep_their_places_and_defaults(function, positional, keywords):
    parameters = inspect.signature(function).parameters
    defaults = {name: one.default for name, one in parameters.items() if name != "self"}
    assert list(defaults)[: len(positional)] == list(positional)
    assert all(parameters[name].kind.name == "POSITIONAL_OR_KEYWORD" for name in positional)
    released = positional | keywords
    assert {name: defaults.pop(name) for name in released} == released
    assert REQUIRED not in defaults.values()


@pytest.mark.parametrize(
    ("name", "flags"),
    {
        "init": "--size --val --test",
        "check": "--json --workers",
        "build": f"{DATA_DIR} --overwrite --workers --register-checksums --register_checksums",
        "info": DATA_DIR,
        "show": f"--out --split --label --file --count {DATA_DIR}",
        "report": f"--out {DATA_DIR}",
        "diff": f"--json {DATA_DIR}",
        "verify": DATA_DIR,
        "publish": f"--to {DATA_DIR}",
        "pull": f"--from {DATA_DIR}",
        "extract": f"--to --shape --image-key --label-key --name-key "
        f"--label-kind --max-value {DATA_DIR}",
    }.items(),
)
def test_commands_keep_their_flags_and_require_no_new_one(name, flags):
    options = typer.main.get_command(cli.app).commands[name].params
    required = {flag: one.required for one in options for flag in one.opts if flag[0] == "-"}
    assert set(flags.split()) <= required.keys()
    assert not any(required[flag] for flag in required.keys() - flags.split())


def test_settings_keep_their_defaults():
    defaults = settings.Settings(name="a").model_dump(mode="json")
    released = json.loads(
        (ROOT / "tests/format_1/single/built/single/1.0.0/metadata.json").read_text()
    )["settings"]
    released["name"], released["labels"]["single"] = "a", False  # All that its source sets.
    for section in ("images", "labels", "splits"):
        assert released.pop(section).items() <= defaults[section].items()
    assert released.items() <= defaults.items()

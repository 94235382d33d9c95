"""Imports go one way, as docs/architecture.md says."""

import ast

import pytest

from tests.helpers import ROOT

PACKAGE = ROOT / "image_multilabel"
LAYERS = [
    {"__init__", "cli"},
    {"api"},
    {"image_multilabel_dataset_builder"},
    {"reading", "writing"},
    {"versions"},
    {"images", "source"},
    {"views"},
    {"settings"},
    {"console", "labels", "storage"},
    {"limits", "problems"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", sorted(LEVEL))
def test_imports_go_down(part):
    paths = list((PACKAGE / part).rglob("*.py")) or [PACKAGE / f"{part}.py"]
    for path in paths:
        for name in imports(path):
            top, _, rest = name.partition(".")
            other = rest.partition(".")[0]
            if top == "image_multilabel":
                assert other == part or LEVEL[other] > LEVEL[part], f"{path} imports {name}"
            elif top.startswith("tensorflow"):
                assert LEVEL[part] < LEVEL["versions"], f"{path} imports {name}"
                assert not rest or path.name == "tfds_hooks.py", f"{path} imports {name}"


def test_every_part_has_a_layer():
    parts = {
        path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")
    }
    assert parts == LEVEL.keys()

import tomllib

import pytest
from typer.testing import CliRunner

from image_multilabel import SourceError, cli, settings
from image_multilabel.source import scaffold
from tests.helpers import labels_of, make_source, plan
from tests.source.test_cases import CASES

WITHOUT_SETTINGS = [
    case
    for case in CASES
    if "error" not in case.values[0] and "dataset.toml" not in case.values[0].get("files", {})
]
TWO_TABLES = {"a.csv": "file,tags\n1.jpg,cat\n2.jpg,dog\n", "b.csv": "file,old\n1.jpg,1\n2.jpg,0\n"}


@pytest.mark.parametrize("case", WITHOUT_SETTINGS)
def test_what_init_pins_gives_the_same_plan_with_no_doubts(case, source):
    saved_as = {key: case[key] for key in ("encoding", "newline") if key in case}
    make_source(source, case["images"], case.get("files"), **saved_as)
    try:
        before = plan(source)
    except SourceError:
        assert "or_error" in case or "warning" in case
        return
    scaffold.write(*settings.locate(source), settings.load(source).settings, before)
    after = plan(source)
    for part in ("examples", "class_names", "has_mask", "field_types", "splits", "label_files"):
        assert getattr(after, part) == getattr(before, part)
    kinds = {warning.kind for warning in after.warnings}
    assert kinds <= {warning.kind for warning in before.warnings}
    assert [kind for kind in kinds if "column" in kind or kind == "unused labels"] == []


def init(source, *flags):
    CliRunner().invoke(cli.app, ["init", str(source), *flags], catch_exceptions=False)
    return tomllib.loads((source / "dataset.toml").read_text())["labels"]


def test_init_takes_a_label_file_from_here_or_from_the_source(source, monkeypatch):
    make_source(source, ["1.jpg", "2.jpg"], TWO_TABLES)
    monkeypatch.chdir(source.parent)
    for typed in ("a.csv", f"{source.name}/a.csv", str(source / "a.csv")):
        written = init(source, "--labels", typed)
        assert (written["layout"], written["files"]) == ("table", ["a.csv"])
        assert written["classes"] == ["cat", "dog"]
        (source / "dataset.toml").unlink()


def test_init_settles_the_question_that_names_its_flag(source):
    make_source(source, ["elk/a.jpg", "owl/b.jpg"], {"truth.mat": b"MATLAB"})
    with pytest.raises(SourceError, match="--layout NAME"):
        init(source)
    assert init(source, "--layout", "folders")["layout"] == "folders"
    assert labels_of(plan(source)) == {"elk/a.jpg": ["elk"], "owl/b.jpg": ["owl"]}

"""`diff` and the build's warnings after classes were merged or dropped."""

import itertools
import json

import pytest

from tests.helpers import make_source

CLASSES = ["desert", "mountains", "sea", "sunset", "trees"]
SCENES = [{*pair} for pair in itertools.combinations_with_replacement(CLASSES, 2)] * 2


@pytest.fixture
def second_version(source, build, command, data_dir, capsys):
    """Builds the scenes, and then what `edit` makes of each. Gives the warnings and the diff."""

    def write(scenes, version):
        rows = "".join(f"{n}.png,{'|'.join(sorted(tags))}\n" for n, tags in enumerate(scenes))
        files = {"t.csv": f"file,tags\n{rows}"}
        build(make_source(source, [f"{n}.png" for n in range(len(scenes))], files), version=version)

    def second_version(edit, *options):
        write(SCENES, "1.0.0")
        capsys.readouterr()
        write([edit(n, tags) for n, tags in enumerate(SCENES)], "2.0.0")
        warnings = capsys.readouterr().err
        return warnings, command(
            "diff", "source:1.0.0", "source:2.0.0", "--data-dir", data_dir, *options
        )

    return second_version


def renamed(**names):
    return lambda _, tags: {names.get(tag, tag) for tag in tags} - {None}


def merged_and_corrected(number, tags):
    merged = renamed(desert="land", mountains="land", trees=None)(number, tags)
    return merged ^ {"sunset"} if number in (0, 9) else merged


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (merged_and_corrected, "desert, mountains became land; trees removed; 2 other edits"),
        (renamed(sea="ocean"), "sea became ocean"),
        (renamed(desert="mountains"), "desert became mountains"),
        (renamed(trees=None), "trees removed"),
        (lambda _, tags: tags - {"trees"} | {"outdoor"}, "trees removed; outdoor added"),
    ],
)
def test_the_cause_comes_first(second_version, edit, cause):
    _, printed = second_version(edit)
    assert printed.splitlines()[1] == cause
    assert "relabelled" not in printed


def test_the_json_still_lists_every_image(second_version):
    found = json.loads(second_version(merged_and_corrected, "--json")[1])
    assert found["classes_became"] == {"desert": "land", "mountains": "land"}
    assert found["other_edits"] == ["0.png", "9.png"]
    assert len(found["relabelled"]) == 25


def test_no_classes_line_has_an_empty_class(second_version):
    warnings, _ = second_version(merged_and_corrected)
    assert "another index" in warnings
    assert "classes = " not in warnings


def test_a_renamed_class_is_offered_the_old_ones_place(second_version):
    warnings, _ = second_version(renamed(desert="wasteland"))
    assert 'classes = ["wasteland", "mountains", "sea", "sunset", "trees"]' in warnings

"""A line that a message suggests has been tried, and the message shows what it gives."""

import re

import pytest

from image_multilabel import SourceError, settings
from image_multilabel.problems import Problem
from image_multilabel.source import answers
from image_multilabel.source.ambiguity import Question
from tests.helpers import make_source, plan

IMAGES = [f"{n}.jpg" for n in range(30)]
ROWS = "".join(
    f"{name},{'cat' if n % 2 else 'dog'},{'day' if n % 3 else 'night'},note {n},0.{n + 1}1\n"
    for n, name in enumerate(IMAGES)
)


@pytest.fixture
def remedy(source):
    make_source(source, IMAGES, {"t.csv": f"file,pet,light,remark,weight\n{ROWS}"})

    def read(trial):
        return plan(source, labels=trial.labels.model_dump(exclude_unset=True))

    def remedy(*columns):
        lines = [{"labels.tags_column": name, "labels.separator": ""} for name in columns]
        question = Question(Problem("ambiguous labels", "t.csv", None, "unclear", ""), lines)
        return answers.answered(question, settings.load(source).settings, read).remedy

    return remedy


def test_only_lines_with_a_sensible_reading_are_offered(remedy):
    offered = remedy("remark", "absent", "weight", "light", "pet")
    assert re.findall(r'tags_column = "(\w+)"', offered) == ["light", "pet"]
    assert "(2 classes: day, night)" in offered


def test_where_no_line_works_it_points_to_a_dataframe(remedy):
    offered = remedy("remark", "weight")
    assert "DataFrame" in offered
    assert "tags_column" not in offered


def test_the_lines_in_a_real_message_can_be_pasted(source):
    make_source(source, IMAGES, {"t.csv": f"file,pet,light,remark,weight\n{ROWS}"})
    with pytest.raises(SourceError) as refusal:
        plan(source)
    offers = re.findall(r"under \[labels\]: (.+?) \(\d+ classes: (.+?)\)", str(refusal.value))
    assert offers
    for lines, classes in offers:
        (source / "dataset.toml").write_text("[labels]\n" + lines.replace(" and ", "\n"))
        assert ", ".join(plan(source).class_names) == classes

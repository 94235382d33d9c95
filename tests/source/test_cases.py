import os
import tomllib
from pathlib import Path

import pytest

from image_multilabel import SourceError
from tests.helpers import labels_of, make_source, plan, splits_of, unknowns_of

FILES = [Path(__file__).with_name("cases.toml")]
if more := os.environ.get("SAMPLE_FILES"):
    FILES += Path(more).glob("*.toml")
CASES = [
    pytest.param(case, id=name)
    for file in FILES
    for name, case in tomllib.loads(file.read_text(encoding="utf-8")).items()
]


@pytest.mark.parametrize("case", CASES)
def test_case(case, source):
    saved_as = {key: case[key] for key in ("encoding", "newline") if key in case}
    make_source(source, case["images"], case.get("files"), **saved_as)
    if "error" in case:
        with pytest.raises(SourceError) as refusal:
            plan(source)
        for part in case["error"]:
            assert part.lower() in str(refusal.value).lower()
        return
    made = plan(source)
    assert list(made.class_names) == case["classes"]
    assert labels_of(made) == case["labels"]
    assert unknowns_of(made) == case.get("unknown", {})
    assert made.has_mask == ("unknown" in case)
    assert splits_of(made) == case.get("splits", {})

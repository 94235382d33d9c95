"""YOLO labels as scripts write them, with any spelling of their numbers."""

import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers import labels_of, make_source, plan

NAMES = ["ant", "bee", "cow"]
OBJECTS = st.tuples(st.integers(0, 2), st.lists(st.floats(0, 1), min_size=4, max_size=9))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    objects=st.lists(OBJECTS, max_size=4),
    spelling=st.sampled_from(["", ".6f", "g", ".18e"]),
    gap=st.sampled_from([" ", "\t", "  ", ", "]),
)
def test_an_image_has_the_classes_of_its_objects(objects, spelling, gap):
    lines = [
        gap.join([str(class_id), *(format(share, spelling) for share in shares)])
        for class_id, shares in objects
    ]
    files = {
        "classes.txt": "\n".join(NAMES),
        "labels/a.txt": "0 0.5 0.5 0.2 0.2",
        "labels/b.txt": "\n".join(lines),
    }
    with tempfile.TemporaryDirectory() as folder:
        source = make_source(Path(folder, "set"), ["images/a.jpg", "images/b.jpg"], files)
        found = labels_of(plan(source))["images/b.jpg"]
    assert found == sorted({NAMES[class_id] for class_id, _ in objects})

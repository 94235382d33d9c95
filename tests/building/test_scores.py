import json

import numpy as np
import pytest
import tensorflow_datasets as tfds

from image_multilabel import Builder, SourceError
from tests.helpers import edit, make_source

TABLE = "file,round,spiral,odd\na.png,0.38,0.62,0\nb.png,0.5,0.07,1\n"


@pytest.fixture
def source(source):
    files = {"t.csv": TABLE, "dataset.toml": 'name = "sky"\nlabels.threshold = 0.5'}
    return make_source(source, ["a.png", "b.png"], files)


def test_every_reader_gives_the_scores(build, data_dir):
    example = build()["a.png"]
    loaded, info = tfds.load("sky", split="train", data_dir=data_dir, with_info=True)
    [same] = (one for one in tfds.as_numpy(loaded) if one["filename"] == b"a.png")
    for one in (example, same):
        assert one["labels"].tolist() == [0, 1, 0]
        np.testing.assert_array_equal(one["label_scores"], np.float32([0.38, 0.62, 0]))
    assert info.metadata["format_version"] == 2


def test_another_score_is_other_data(source, build, command, data_dir):
    build()
    assert "already built" in command("build", source, "--data-dir", data_dir)
    edit(source / "t.csv", "0.38", "0.39")
    with pytest.raises(SourceError, match=r"1 image with other scores \(a.png\)"):
        build()
    build(version="2.0.0", labels={"classes": ["odd", "spiral", "round"]})
    found = json.loads(command("diff", "sky:1.0.0", "sky:2.0.0", "--json", "--data-dir", data_dir))
    assert (found["scores_changed"], found["relabelled"]) == (["a.png"], [])


def test_merged_classes_keep_the_highest_score(build):
    data = build(labels={"rename": {"round": "shaped", "spiral": "shaped"}})
    np.testing.assert_array_equal(data["a.png"]["label_scores"], np.float32([0.62, 0]))


def test_a_subclass_may_edit_the_scores(source, data_dir, command):
    class Halving(Builder, skip_registration=True):
        def _generate_examples(self, *args):
            for key, example in super()._generate_examples(*args):
                example["label_scores"] /= 2
                yield key, example

    builder = Halving(source=source, data_dir=data_dir, workers=1)
    builder.download_and_prepare()
    scores = {one["label_scores"][0] for one in tfds.as_numpy(builder.as_dataset("train"))}
    assert scores == {np.float32(0.19), np.float32(0.25)}


def test_a_threshold_with_nothing_to_apply_to_is_refused(tmp_path, build):
    with pytest.raises(SourceError, match="`threshold` is set"):
        build(
            make_source(tmp_path / "other", ["cat/1.png", "dog/2.png"]), labels={"threshold": 0.5}
        )

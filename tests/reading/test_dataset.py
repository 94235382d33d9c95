import pickle

import grain
import numpy as np
import pytest
import tensorflow_datasets as tfds

from image_multilabel import Builder, Dataset, SourceError, settings
from tests.helpers import flip_byte, make_source, pets, picture, run


@pytest.fixture
def shapes(shapes_dir):
    return Dataset("image_multilabel", shapes_dir)


def stacked(batches):
    return [np.concatenate(parts) for parts in zip(*tfds.as_numpy(batches), strict=True)]


@pytest.mark.parametrize(
    ("file_format", "overrides"),
    [
        ("tfrecord", {}),
        ("tfrecord", {"images": {"format": "jpeg", "channels": 1}}),
        ("tfrecord", {"images": {"format": "raw"}, "labels": {"single": True}}),
        (
            "parquet",
            {"labels": {"values": {"": "unknown"}, "classes": [f"c{n}" for n in range(300)]}},
        ),
    ],
)
def test_unshuffled_batches_equal_tfds_load(source, data_dir, file_format, overrides):
    make_source(source, [f"c{n % 3}/{n}.png" for n in range(90)])
    loaded = settings.load(source, overrides=overrides)
    builder = Builder(source=loaded, data_dir=data_dir, file_format=file_format, workers=1)
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(num_shards=3))
    data = Dataset("source", data_dir)
    for split in ("train", "train[10%:80%]+train[-3:]"):
        expected = tfds.load(
            "source", split=split, data_dir=data_dir, batch_size=8, as_supervised=True
        )
        batches = data.batches(split, 8)
        assert len(batches) == len(expected)
        assert batches.element_spec == expected.element_spec
        np.testing.assert_equal(stacked(batches), stacked(expected))

    examples = tfds.load("source", split="train[10%:80%]", data_dir=data_dir)
    by_name = {example["filename"].decode(): example for example in tfds.as_numpy(examples)}
    for example in data.examples("train[10%:80%]"):
        theirs = by_name.pop(example.pop("filename"))
        np.testing.assert_allclose(example.pop("image"), theirs["image"], atol=4)
        np.testing.assert_equal(example, {name: theirs[name] for name in example})
    assert not by_name


def test_array_record_is_read_too(source, data_dir):
    Builder(
        source=pets(source), data_dir=data_dir, file_format="array_record"
    ).download_and_prepare()
    data = Dataset("pets", data_dir)
    np.testing.assert_equal(data["3.png"]["image"], np.asarray(picture("3.png")))
    assert stacked(data.batches("train", 4))[1].sum(axis=0).tolist() == [3, 2]


def test_shuffling_follows_the_seed_and_changes_with_each_epoch(shapes):
    def epochs(seed):
        batches = shapes.batches("train", 50, shuffle=True, seed=seed)
        return [stacked(batches)[0].sum(axis=(1, 2, 3)).tolist() for _ in range(2)]

    first, second = epochs(1)
    assert first != second
    assert sorted(first) == sorted(second)
    assert epochs(1) == [first, second] != epochs(2)


def test_floats_and_a_dropped_remainder(shapes):
    batches = shapes.batches("test", 32, dtype="float32", drop_remainder=True)
    assert (len(batches), batches.element_spec[0].shape) == (1, (32, 48, 48, 3))
    np.testing.assert_allclose(
        stacked(batches)[0], stacked(shapes.batches("test"))[0][:32] / 255, atol=1e-6
    )


def test_mixed_sizes_are_resized_on_request_and_never_padded(source, build):
    picture("big", (30, 20)).save(pets(source) / "0.png")
    data = build()
    with pytest.raises(SourceError, match="size="):
        data.batches()
    images, _ = stacked(data.batches(size=(10, 12)))
    small = data.table().filename != "0.png"
    np.testing.assert_equal(
        images[small], [data[name]["image"] for name in data.table().filename[small]]
    )


def test_the_table_and_weights_leave_unknowns_out(source, build):
    rows = (
        "a.png,1,?,?,0,30\nb.png,0,1,?,0,41\nc.png,0,0,?,0,52\nd.png,0,?,1,?,63\ne.png,?,?,0,?,74\n"
    )
    make_source(
        source, [f"{name}.png" for name in "abcdef"], {"t.csv": f"file,w,x,y,z,Age\n{rows}"}
    )
    data = build(labels={"values": {"?": "unknown"}, "keep": ["Age"]}, splits={"unlabelled": "new"})
    assert data.pos_weight("train").tolist() == data.pos_weight("all").tolist() == [3, 1, 1, 1]
    row = data.table().set_index("filename").loc["d.png"]
    assert (row.split, row.labels, row.unknown, row.Age) == ("train", ["y"], ["x", "z"], 63)
    assert data["f.png"]["label_mask"].tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("mistake", "listed"),
    [
        (lambda folder, data: Dataset("shapes", folder), "Choose from: image_multilabel"),
        (lambda folder, data: Dataset("image_multilabel:2.0.0", folder), "Choose from: 1.0.0"),
        (lambda folder, data: data.batches("val[:5]"), "train, validation, test"),
        (lambda folder, data: data.batches("train[:x]"), r"train\[:10%\]"),
        (lambda folder, data: data.examples("dev"), "train, validation, test"),
        (lambda folder, data: data.show(label="sqare"), 'mean "square"'),
        (lambda folder, data: data["017.png"], 'mean "images/017.png"'),
    ],
)
def test_a_wrong_name_lists_what_there_is(shapes_dir, shapes, mistake, listed):
    with pytest.raises(SourceError, match=listed):
        mistake(shapes_dir, shapes)


def test_a_damaged_or_swapped_shard_is_noticed(source, data_dir, build):
    examples = build(pets(source)).examples()
    build(version="2.0.0", labels={"classes": ["dog", "cat"]})
    shard, other = sorted(data_dir.glob("pets/*/*tfrecord*"))
    flip_byte(shard, 20)
    with pytest.raises(SourceError, match=f"{shard.name}: record 1 is damaged"):
        examples[0]
    shard.write_bytes(other.read_bytes())
    with pytest.raises(SourceError, match="damaged"):
        list(examples)


@pytest.mark.slow
def test_examples_under_grain_with_worker_processes(shapes):
    examples = pickle.loads(pickle.dumps(shapes.examples("validation")))
    sampler = grain.samplers.IndexSampler(len(examples), shuffle=True, num_epochs=1, seed=0)
    loader = grain.DataLoader(data_source=examples, sampler=sampler, worker_count=2)
    found = {example["filename"]: int(example["image"].sum()) for example in loader}
    assert found == {example["filename"]: example["image"].sum() for example in examples}
    assert len(found) == 40


@pytest.mark.slow
def test_only_batches_needs_tensorflow(shapes_dir):
    script = f"""
import sys, image_multilabel
data = image_multilabel.Dataset("image_multilabel", {str(shapes_dir)!r})
data.examples("train[:10%]")[-1], data["images/001.png"], data.table(), data.pos_weight()
print("tensorflow" in sys.modules)
"""
    assert run("python", "-c", script).stdout == "False\n"

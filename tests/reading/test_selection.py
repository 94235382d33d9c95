"""The `fields`, `files` and `shard` of `batches`, and TFDS's split objects and tools."""

import matplotlib
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from image_multilabel import Builder, Dataset, SourceError
from image_multilabel.reading import slices
from tests.helpers import make_source, pets, picture


@pytest.fixture(scope="module", params=["tfrecord", "array_record"])
def data(request, tmp_path_factory):
    """47 images in three shards."""
    folder = tmp_path_factory.mktemp("pets")
    builder = Builder(
        source=pets(folder / "source", 47), data_dir=folder, file_format=request.param, workers=1
    )
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(num_shards=3))
    return Dataset("pets", folder)


@pytest.fixture
def shapes(shapes_dir):
    return Dataset("image_multilabel", shapes_dir)


def names_in(data, split="train", batch_size=4, **options):
    batches = data.batches(split, batch_size, fields="filename", **options)
    found = [batch["filename"].numpy() for batch in batches]
    assert len(found) == len(batches)
    return [name.decode() for batch in found for name in batch]


@pytest.mark.parametrize("count", [1, 2, 5])
def test_shards_are_disjoint_and_complete_without_a_seed(data, count):
    shares = [names_in(data, shard=(rank, count), shuffle=True) for rank in range(count)]
    assert sorted(np.concatenate(shares)) == sorted(data.table().filename)
    assert np.ptp([len(share) for share in shares]) <= 1


def test_shards_have_one_length_with_drop_remainder(data):
    shares = [names_in(data, shard=(rank, 4), drop_remainder=True) for rank in range(4)]
    assert [len(share) for share in shares] == [8] * 4  # Three of them could fill a third batch.
    assert len(set(np.concatenate(shares))) == 32


def test_files_come_as_often_as_they_are_named(data):
    stored = data.table().filename.tolist()
    files = [*stored[::-5], stored[1], stored[1], stored[20]]
    assert sorted(names_in(data, files=files)) == sorted(files)
    assert sorted(names_in(data, "train+train[:9]", files=iter(files))) == sorted(files)
    shares = [names_in(data, files=files, shard=(rank, 3), shuffle=True) for rank in range(3)]
    assert sorted(np.concatenate(shares)) == sorted(files)
    assert names_in(data, files="3.png") == names_in(data, files=[b"3.png"]) == ["3.png"]


def test_scattered_files_take_one_pass_through_each_shard(data):
    parts = slices.narrowed(data._stored, "train", [*range(0, 47, 3), 0])
    assert [part.shard for part in parts] == data._stored.shard_names


def test_split_objects_mean_what_they_mean_to_tfds(shapes, shapes_dir):
    half = tfds.even_splits("train[10:]+test", 2)[1]
    for split in (
        half,
        half + "validation[:3]",
        tfds.core.ReadInstruction("test", to=9),
        tfds.Split.TEST,
    ):
        loaded = list(
            tfds.as_numpy(tfds.load("image_multilabel", split=split, data_dir=shapes_dir))
        )
        expected = [example["filename"].decode() for example in loaded]
        assert names_in(shapes, split) == expected
        assert sorted(one["filename"] for one in shapes.examples(split)) == sorted(expected)
        positives = sum(example["labels"] for example in loaded)
        np.testing.assert_allclose(shapes.pos_weight(split), (len(loaded) - positives) / positives)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"files": ["017.png"]}, SourceError, 'mean "images/017.png"'),
        ({"files": []}, SourceError, "`files` holds no examples"),
        ({"files": ["images/001.png"], "split": "test"}, SourceError, '001.png: .* split "train"'),
        ({"fields": ["image", "lables"]}, SourceError, 'mean "labels"'),
        ({"fields": []}, ValueError, "Choose from: image, labels"),
        ({"shard": (2, 2)}, ValueError, "rank < count"),
        ({"shard": (0.5, 2)}, ValueError, "rank < count"),
        ({"shard": 2}, ValueError, "rank < count"),
        ({"shard": (3, 4), "split": "train[:3]"}, SourceError, "too few examples for 4 shards"),
        ({"split": tfds.even_splits("dev", 2)[0]}, SourceError, "'train', 'validation', 'test'"),
        ({"split": tfds.even_splits("all[:5]", 2)[0]}, SourceError, "not a slice"),
        ({"split": tfds.even_splits("train", 2)}, TypeError, "one TFDS split"),
    ],
)
def test_a_wrong_selection_is_refused_at_once(shapes, options, error, message):
    with pytest.raises(error, match=message):
        shapes.batches(**options)


class Adding(Builder):
    def _features(self):
        kinds = tfds.features
        return super()._features() | {
            "area": np.float32,
            "corners": kinds.Sequence({"x": np.int64}),
            "outline": kinds.Image(shape=(2, 2, 1)),
        }

    def _generate_examples(self, *args, **kwargs):
        for key, example in super()._generate_examples(*args, **kwargs):
            age = int(example["age"])
            outline = np.full((2, 2, 1), age, np.uint8)
            corners = {"x": list(range(age))}
            yield key, {**example, "area": age / 2, "corners": corners, "outline": outline}


def test_fields_cover_all_that_is_stored(source, data_dir):
    rows = "".join(f"{n}.png,{n / 4},{'?' if n % 2 else 0},{n + 1},é{n},{n}.5\n" for n in range(5))
    toml = '[labels]\nkeep = ["age", "note", "kg"]\nthreshold = 0.5\nvalues = {"?" = "unknown"}'
    files = {"labels.csv": f"file,cat,dog,age,note,kg\n{rows}", "dataset.toml": toml}
    make_source(source, [f"{n}.png" for n in range(5)], files)
    builder = Adding(source=source, data_dir=data_dir, workers=1)
    builder.download_and_prepare()
    data, fields = Dataset(builder.name, data_dir), list(builder.info.features)
    assert {"label_mask", "label_scores", "kg", "corners"} < set(fields)

    [batch], [theirs] = data.batches(fields=fields), builder.as_dataset("train", batch_size=32)
    assert batch.pop("corners")["x"].to_list() == [list(range(age)) for age in batch["age"]]
    del theirs["corners"]  # TFDS pads it.
    np.testing.assert_equal(tfds.as_numpy(batch), tfds.as_numpy(theirs))
    assert {n: v.dtype for n, v in batch.items()} == {n: v.dtype for n, v in theirs.items()}

    alone = data.batches(fields="area", files=["2.png"])
    assert tfds.as_numpy(next(iter(alone))) == {"area": [1.5]}
    Builder(source=pets(source), data_dir=data_dir / "other", workers=1).download_and_prepare()
    (data_dir / "other/pets/1.0.0/SHA256SUMS").replace(builder.data_path / "SHA256SUMS")
    with pytest.raises(tf.errors.OpError, match="replaced since it was opened"):
        next(iter(alone))


def test_mixed_sizes_need_no_size_without_the_image(source, build):
    picture("big", (30, 20)).save(pets(source) / "0.png")
    [batch] = build().batches(fields=["width"])
    assert sorted(batch["width"].numpy()) == [12] * 5 + [30]


@pytest.mark.filterwarnings("ignore:.*non-interactive")
def test_the_tools_of_tfds_take_our_output(source, data_dir, build):
    matplotlib.use("agg")
    data = build(pets(source), labels={"values": {"0": "unknown"}})
    loaded, info = tfds.load("pets", split="train", data_dir=data_dir, with_info=True)
    batches = data.batches("train", 2, fields=["image", "labels", "label_mask", "filename"])
    for examples in (loaded, batches.unbatch()):
        frame = tfds.as_dataframe(examples, info)
        assert frame.filename.str.decode("utf-8").tolist() == data.table().filename.tolist()
        assert frame._repr_html_().count("<img") == 6
        shown = [axes.images[0].get_array() for axes in tfds.show_examples(examples, info).axes]
        np.testing.assert_array_equal(shown, [one["image"] for one in data.examples()])
    assert tfds.benchmark(batches, batch_size=2).stats.num_examples["first+lasts"] >= 6

"""The fast way of writing gives what TFDS's stock writer would."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from PIL import Image

from image_multilabel import Builder, SourceError, settings
from image_multilabel.building.workers import image_tasks as tasks
from tests.helpers import contents, edit, flip_byte, make_source, pets, run


def records(folder):
    return {
        shard.name: [
            tf.train.Example.FromString(r.numpy()) for r in tf.data.TFRecordDataset(str(shard))
        ]
        for shard in sorted(folder.glob("*.tfrecord-*"))
    }


def textbook_builder(data_dir, features, examples_by_split):
    """Knows nothing of this package, and writes through TFDS's stock writer."""

    class Textbook(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        name = "pets"
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            return tfds.core.DatasetInfo(
                builder=self, features=tfds.features.FeaturesDict(features)
            )

        def _split_generators(self, dl_manager):
            return {split: self._generate_examples(one) for split, one in examples_by_split.items()}

        def _generate_examples(self, examples):
            for example in examples:
                yield example["filename"], example

    return Textbook(data_dir=data_dir)


@pytest.mark.parametrize("kind", ["plain", "raw and single", "kept and masked", "300 classes"])
@pytest.mark.parametrize("sharding", [{"num_shards": 3}, {}])
def test_features_records_order_and_shards_equal_a_textbook_builders(
    source, data_dir, tmp_path, kind, sharding
):
    splits = ["test" if n % 4 else "train" for n in range(70)]
    rows = "".join(f"{n}.png,c{n % 3},{splits[n]},{-n},{n / 2},é{n}\n" for n in range(70))
    files = {"t.csv": f"file,label,split,n,half,note\n{rows}"}
    make_source(source, [f"{n}.png" for n in range(70)], files)
    classes = 300 if kind == "300 classes" else 3
    labels = {"tags_column": "label", "classes": [f"c{n}" for n in range(classes)]}
    images = {}
    vector = tfds.features.Tensor(
        shape=(classes,), dtype=np.float32, encoding="zlib" if classes > 256 else "none"
    )
    features = {"image": tfds.features.Image(shape=(10, 12, 3)), "labels": vector}
    features |= {"filename": tfds.features.Text(), "height": np.int32, "width": np.int32}
    if kind == "raw and single":
        images["format"], labels["single"] = "raw", True
        features["image"] = tfds.features.Tensor(
            shape=(10, 12, 3), dtype=np.uint8, encoding="bytes"
        )
        features["label"] = tfds.features.ClassLabel(names=labels["classes"])
    if kind == "kept and masked":
        labels |= {"values": {"?": "unknown"}, "keep": ["n", "half", "note"]}
        features |= {"label_mask": vector, "n": np.int64, "half": np.float32}
        features["note"] = tfds.features.Text()

    examples = {"train": [], "test": []}
    for n, split in enumerate(splits):
        path = source / f"{n}.png"
        values = {
            "image": np.array(Image.open(path)) if images else path.read_bytes(),
            "labels": np.eye(classes, dtype=np.float32)[n % 3],
            "label_mask": np.ones(classes, np.float32),
            "filename": path.name,
            "height": 10,
            "width": 12,
            "label": n % 3,
            "n": -n,
            "half": n / 2,
            "note": f"é{n}",
        }
        examples[split].append({name: values[name] for name in features})
    options = tfds.download.DownloadConfig(**sharding)
    theirs = textbook_builder(tmp_path / "textbook", features, examples)
    theirs.download_and_prepare(download_config=options)
    overrides = {"name": "pets", "images": images, "labels": labels}
    ours = Builder(source=settings.load(source, overrides=overrides), data_dir=data_dir, workers=1)
    ours.download_and_prepare(download_config=options)

    assert len(records(ours.data_path)) == (6 if sharding else 2)
    assert records(ours.data_path) == records(theirs.data_path)
    assert ours.info.features.to_json() == theirs.info.features.to_json()
    assert ours.info.as_proto.splits == theirs.info.as_proto.splits


def test_our_tfrecord_writer_gives_the_bytes_of_tensorflows(tmp_path):
    chance = np.random.default_rng(0)
    written = [chance.bytes(length) for length in (0, 1, 127, 128, 5000, 2**21)]
    Builder(data_dir=tmp_path)._example_writer().write(tmp_path / "ours", enumerate(written))
    with tf.io.TFRecordWriter(str(tmp_path / "theirs")) as writer:
        for record in written:
            writer.write(record)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "theirs").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(
    "program",
    [
        "image_multilabel.build(sys.argv[2], data_dir=sys.argv[4])",
        "from image_multilabel import cli; cli.app(standalone_mode=False)",
    ],
)
def test_a_build_never_imports_tensorflow(source, data_dir, program):
    script = f"import sys, image_multilabel\n{program}\nassert 'tensorflow' not in sys.modules"
    printed = run("python", "-c", script, "build", pets(source, 50), "--data-dir", data_dir).stdout
    assert "50 examples" in printed


@pytest.mark.slow
def test_no_stored_byte_depends_on_the_worker_count(source, build, tmp_path):
    pets(source, 150, "images.size = 9", "jpg")
    for workers in (1, 3):
        build(data_dir=tmp_path / str(workers), workers=workers)
    assert contents(tmp_path / "1") == contents(tmp_path / "3")


def test_more_shards_than_images_is_refused(source, data_dir):
    config = tfds.download.DownloadConfig(num_shards=7)
    with pytest.raises(SourceError, match="6 images, too few for 7 shards"):
        Builder(source=pets(source), data_dir=data_dir).download_and_prepare(download_config=config)


@pytest.fixture
def decoded(monkeypatch):
    """The files that have been decoded."""
    calls, normalize = [], tasks.normalize
    monkeypatch.setattr(
        tasks, "normalize", lambda *given: calls.append(given[0]) or normalize(*given)
    )
    return calls


@pytest.mark.parametrize("damage", [None, "shard", "manifest"])
def test_label_edits_decode_nothing_and_damage_is_not_copied(
    source, data_dir, build, tmp_path, decoded, capsys, damage
):
    build(pets(source, 10, "images.size = 9", "jpg"))
    if damage:
        flip_byte(
            next(
                data_dir.glob(
                    "pets/1.0.0/*tfrecord*" if damage == "shard" else "pets/1.0.0/manifest*"
                )
            ),
            50,
        )
    edit(source / "labels.csv", "1.jpg,0,0", "1.jpg,1,1")
    decoded.clear()
    build(version="2.0.0")
    assert len(decoded) == {None: 0, "shard": 1, "manifest": 10}[damage]
    assert ("damaged" in capsys.readouterr().err) == bool(damage)
    build(version="2.0.0", data_dir=tmp_path / "cold")
    assert contents(data_dir / "pets/2.0.0") == contents(tmp_path / "cold/pets/2.0.0")


@pytest.mark.parametrize(
    "images", [{"size": 8}, {"quality": 50}, {"fit": "crop"}, {"format": "png"}]
)
def test_nothing_is_reused_under_other_image_settings(source, build, decoded, images):
    build(pets(source, 4, "images.size = 9", "jpg"))
    build(version="2.0.0", images=images)
    assert len(decoded) == 8

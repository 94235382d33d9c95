"""The fast way of writing gives what TFDS's stock writer would."""

import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from image_multilabel import Builder, SourceError, settings
from image_multilabel.writing import tasks
from tests.helpers import contents, edit, flip_byte, make_source, pets


def records(folder):
    return {
        shard.name: [
            tf.train.Example.FromString(r.numpy()) for r in tf.data.TFRecordDataset(str(shard))
        ]
        for shard in sorted(folder.glob("*.tfrecord-*"))
    }


@pytest.mark.parametrize(
    "overrides",
    [
        {},
        {"images": {"format": "raw", "size": 7, "channels": 1}, "labels": {"single": True}},
        {"labels": {"values": {"": "unknown"}, "keep": ["n", "half", "note"]}},
        {"labels": {"values": {"": "unknown"}, "classes": [f"c{n}" for n in range(300)]}},
    ],
)
def test_records_order_and_shards_equal_the_stock_writers(source, data_dir, tmp_path, overrides):
    rows = "".join(
        f"{n}.jpg,c{n % 3},{'test' if n % 4 else 'train'},{-n},{n / 2},é{n}\n" for n in range(70)
    )
    make_source(
        source, [f"{n}.jpg" for n in range(70)], {"t.csv": f"file,label,split,n,half,note\n{rows}"}
    )
    config = tfds.download.DownloadConfig(num_shards=3)
    ours = Builder(source=settings.load(source, overrides=overrides), data_dir=data_dir, workers=1)
    ours.download_and_prepare(download_config=config)

    class Stock(tfds.core.GeneratorBasedBuilder, skip_registration=True):
        name = ours.name
        VERSION = ours.version

        def _info(self):
            return tfds.core.DatasetInfo(builder=self, features=ours.info.features)

        _split_generators = staticmethod(ours._split_generators)
        _generate_examples = staticmethod(ours._generate_examples)

    stock = Stock(data_dir=tmp_path / "stock")
    stock.download_and_prepare(download_config=config)
    assert len(records(ours.data_path)) == 6
    assert records(ours.data_path) == records(stock.data_path)
    assert ours.info.as_proto.splits == stock.info.as_proto.splits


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

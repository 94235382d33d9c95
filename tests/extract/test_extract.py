import csv

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from image_multilabel.extract.file_names import Namer
from tests.extract.records import PIXELS, labels_by_pixels, write_records
from tests.helpers import contents, encoded, flip_byte, make_source, picture


@pytest.mark.parametrize("extra_classes", [0, 600])
@pytest.mark.parametrize("images", [{}, {"format": "raw", "channels": 1}])
@pytest.mark.parametrize("blank", ["negative", "unknown"])
def test_our_own_dataset_comes_back_the_same(
    source, data_dir, build, extract, tmp_path, images, extra_classes, blank
):
    classes = ["=SUM(A1)", "-1", "split", 'a, "b"', "'-1", *map(str, range(extra_classes))]
    table = pd.DataFrame(
        {
            "file": ["=a.png", "x/b.png" if images else "x/b.jpg", "x/c.png"],
            "split": ["train", "test", "train"],
            "label": [classes[:3], classes[3:5], []],
            "value": [1, "?", 1],
            "Age": [-3, 4, 5],
        }
    )
    make_source(source, [*table.file, "new.png"])
    labels = {"tags_column": "label", "value_column": "value", "classes": classes, "keep": ["Age"]}
    labels["values"] = {"?": "unknown", "": blank}
    before = build(table=table, images=images, labels=labels, splits={"unlabelled": "predict"})
    after = extract("source:1.0.0", "--data-dir", data_dir)
    assert after.class_names == classes
    assert after.table().drop(columns="sha256").equals(before.table().drop(columns="sha256"))
    for name in before.table().filename:
        np.testing.assert_equal(after[name], before[name])
    with (tmp_path / "out/labels.csv").open() as file:
        assert {cell for row in csv.reader(file) for cell in row if cell[:1] in set("=+-@")} == {
            "-3.0"
        }


@pytest.mark.parametrize("compression", [None, "GZIP", "ZLIB"])
def test_encoded_images_with_class_names(tmp_path, extract, compression):
    records = [
        {
            "image/encoded": encoded(picture(n, (6, 5))),
            "image/class/label": label,
            "image/class/text": text,
            "image/filename": b"n%d.JPEG" % n,
        }
        for n, (label, text) in enumerate([(7, b"wren"), (3, b"jay"), (7, b"wren")])
    ]
    first = write_records(tmp_path / "train-00000-of-00001", records[:2], compression)
    data = extract(
        first, write_records(tmp_path / "validation-00000-of-00001", records[2:], compression)
    )
    assert labels_by_pixels(data) == [["wren"], ["jay"], ["wren"]]
    assert data.class_names == ["jay", "wren"]
    assert [(e["filename"], e["label"]) for e in data.examples("validation")] == [("n2.png", 1)]


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        ([4, 0, 4], [["4"], ["0"], ["4"]]),
        ([[1, 5], [], [5]], [["1", "5"], [], ["5"]]),
        ([[0, 1, 1], [0, 0, 0], [1, 0, 0]], [["1", "2"], [], ["0"]]),
        ([[0.0, 1.0], [1.0, 1.0], [1.0, 0.0]], [["1"], ["0", "1"], ["0"]]),
        ([b"jay", [b"jay", b"owl"], b"owl"], [["jay"], ["jay", "owl"], ["owl"]]),
    ],
)
def test_raw_pixels_with_each_kind_of_label(tmp_path, extract, stored, expected):
    sides = {"height": 5, "width": 6, "depth": 3}
    records = [
        {"image_raw": p.tobytes(), "label": s, **sides} for p, s in zip(PIXELS, stored, strict=True)
    ]
    assert labels_by_pixels(extract(write_records(tmp_path / "a.tfrecord", records))) == expected


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS.astype("f4"), PIXELS / 255, PIXELS.astype("i4")])
def test_raw_pixels_without_a_shape_need_the_flag(tmp_path, extract, pixels):
    records = [
        {"image": p.tobytes(), "label": n, "src": b"/old/%d.png" % n} for n, p in enumerate(pixels)
    ]
    path = write_records(tmp_path / "a.tfrecord", records)
    refusal = extract(path, status=1)
    assert "image (bytes), label (int), src (bytes)" in refusal
    assert "--shape" in refusal
    assert "do not fit" in extract(path, "--shape", "5,5,3", status=1)
    data = extract(path, "--shape", "5,6,3")
    assert labels_by_pixels(data) == [["0"], ["1"], ["2"]]
    assert sorted(data.table().filename) == ["0.png", "1.png", "2.png"]


def test_what_cannot_be_told_names_its_flag(tmp_path, extract):
    records = [{"jpg": encoded(picture(n, (6, 5))), "a": [0, 1], "b": n} for n in range(3)]
    path = write_records(tmp_path / "a.tfrecord", records)
    assert "--label-key" in extract(path, status=1)
    assert "--label-kind" in extract(path, "--label-key", "a", status=1)
    assert (
        labels_by_pixels(extract(path, "--label-key", "a", "--label-kind", "multi-hot"))
        == [["1"]] * 3
    )


@pytest.mark.parametrize(
    "damage",
    [lambda path: flip_byte(path, -9), lambda path: path.write_bytes(path.read_bytes()[:-9])],
)
def test_a_damaged_file_is_named_with_the_record_and_nothing_is_left(tmp_path, extract, damage):
    path = write_records(
        tmp_path / "a.tfrecord", [{"image": encoded(picture(1)), "label": 1}] * 300
    )
    damage(path)
    assert "a.tfrecord: record 300 is damaged" in extract(path, status=1)
    assert not (tmp_path / "out").exists()


def test_names_never_escape_collide_or_overwrite(tmp_path, extract):
    names = [
        "../up.png",
        f"{tmp_path}/abs.png",
        "a.png",
        "A.png",
        "a.png",
        "a.png/b",
        "labels.csv/c",
        ".h",
        "=x",
        "",
    ]
    records = [
        {"image": encoded(picture(n)), "label": n, "filename": name.encode()}
        for n, name in enumerate(names)
    ]
    path = write_records(tmp_path / "a.tfrecord", records)
    data = extract(path)
    assert sorted(int(*labels) for labels in data.table().labels) == list(range(len(names)))
    assert not list(tmp_path.glob("*.png"))
    before = contents(tmp_path / "out")
    assert "nothing is overwritten" in extract(path, status=1)
    assert contents(tmp_path / "out") == before


@given(st.lists(st.text("aA./\\:\0 é~$", max_size=8) | st.text(), max_size=20))
def test_any_names_become_distinct_visible_paths(wanted):
    namer = Namer(reserved=[])
    names = [namer.name(name, "png").casefold() for name in wanted]
    assert len(set(names)) == len(names)
    assert not any(other.startswith(f"{name}/") for name in names for other in names)
    assert all(part[0] != "." and "\0" not in part for name in names for part in name.split("/"))


@pytest.mark.parametrize(
    ("arrays", "flags"),
    [
        ({"x_train": PIXELS[:2], "y_train": [[1], [0]], "x_test": PIXELS[2:], "y_test": [[1]]}, []),
        ({"arr_0": PIXELS.transpose(0, 3, 1, 2) / 255, "arr_1": [1, 0, 1]}, []),
        ({"images": PIXELS, "labels": [[0, 1], [1, 0], [0, 1]]}, []),
        (
            {"data": PIXELS.transpose(0, 3, 1, 2).reshape(3, -1), "labels": [1, 0, 1]},
            ["--shape", "3,5,6"],
        ),
    ],
)
def test_npz(tmp_path, extract, arrays, flags):
    np.savez(tmp_path / "set.npz", label_names=["plane", "car"], **arrays)
    data = extract(tmp_path / "set.npz", *flags)
    assert labels_by_pixels(data) == [["car"], ["plane"], ["car"]]
    assert ("test" in set(data.table().split)) == ("x_test" in arrays)


def test_an_npz_with_a_pickle_or_too_few_labels_is_refused(tmp_path, extract):
    np.savez(tmp_path / "a.npz", images=PIXELS, labels=np.array([{}, {}, {}]))
    assert "pickles are not loaded" in extract(tmp_path / "a.npz", status=1)
    np.savez(tmp_path / "a.npz", images=PIXELS, labels=[0, 1])
    assert "labels has 2" in extract(tmp_path / "a.npz", status=1)


def test_ids_keep_their_numbers_and_a_split_field_counts(tmp_path, extract):
    records = [
        {"image": encoded(picture(n)), "label": label, "split": split}
        for n, (label, split) in enumerate([(1, b"train"), (5, b"test")])
    ]
    data = extract(write_records(tmp_path / "a.tfrecord", records))
    assert [data.examples(split)[0]["label"] for split in ("train", "test")] == [1, 5]


def test_boxes_of_one_class_are_ids(tmp_path, extract):
    records = [
        {"image": encoded(picture(n, (6, 5))), "image/object/class/label": [1, 1]} for n in range(3)
    ]
    assert labels_by_pixels(extract(write_records(tmp_path / "a.tfrecord", records))) == [["1"]] * 3


def test_the_class_names_beside_tfds_shards(tmp_path, extract):
    (tmp_path / "label.labels.txt").write_text("ant\nbee\nfly\n")
    records = [
        {"image": encoded(picture(n, (6, 5))), "label": label} for n, label in enumerate([2, 0, 2])
    ]
    write_records(tmp_path / "bugs-train.tfrecord-00000-of-00001", records)
    assert labels_by_pixels(extract(tmp_path)) == [["fly"], ["ant"], ["fly"]]


def test_npz_names_belong_to_their_own_labels(tmp_path, extract):
    path = tmp_path / "a.npz"
    np.savez(path, x=PIXELS, y=[1, 2, 3], class_names=["ant", "bee", "fly"])
    assert "the label 3, and there are 3 class names" in extract(path, status=1)
    np.savez(path, x_train=PIXELS, y_train=[0, 1, 0], x_test=PIXELS, test_labels=[0, 1, 0])
    assert "one name" in extract(path, status=1)
    names = {"fine_label_names": ["ant", "bee"], "coarse_label_names": ["bug", "bird"]}
    np.savez(path, x=PIXELS, fine_labels=[0, 0, 1], coarse_labels=[0, 1, 0], **names)
    data = extract(path, "--label-key", "coarse_labels")
    assert labels_by_pixels(data) == [["bug"], ["bird"], ["bug"]]


def test_npz_names_run_together_give_splits(tmp_path, extract):
    np.savez(tmp_path / "a.npz", Xtrain=PIXELS[:2], ytrain=[0, 1], Xtest=PIXELS[2:], ytest=[1])
    assert sorted(extract(tmp_path / "a.npz").table().split) == ["test", "train", "train"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"arr_0": PIXELS, "arr_1": [0, 1, 0], "arr_2": PIXELS[:2], "arr_3": [0, 1]}, "both arr_0"),
        ({"x": PIXELS, "y": [0, 1, 0], "test_idx": [2]}, "split test, but no images"),
        ({"x": PIXELS, "y": np.ones((3, 2, 2), int)}, "labels of the shape (2, 2)"),
        ({"x": PIXELS, "y": [0, 1, 0], "x_test": PIXELS / 255, "y_test": [0, 1, 0]}, "one scale"),
        ({"x": PIXELS, "y": [0, 1, 2], "x_test": PIXELS, "y_test": np.eye(3)}, "a vector of 3"),
    ],
)
def test_npz_arrays_that_do_not_go_together_are_refused(tmp_path, extract, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    assert cause in extract(tmp_path / "a.npz", status=1)


def test_what_is_left_out_of_an_npz_is_told_of(tmp_path, command):
    np.savez(tmp_path / "a.npz", x=PIXELS, y=[[[1]], [[-1]], [[-1]]], weights=[0.5, 2])
    printed = command("extract", tmp_path / "a.npz", "--to", tmp_path / "out")
    assert "left out: weights" in printed
    assert "-1, of 2 records" in printed


def test_any_split_field_is_kept(tmp_path, extract):
    records = [
        {"image": encoded(picture(n)), "label": 1, "split": split}
        for n, split in enumerate([b"val", b"holdout", b"../Test A", 2, b"all"])
    ]
    data = extract(write_records(tmp_path / "a.tfrecord", records))
    assert set(data.table().split) == {"validation", "holdout", "test_a", "2", "split_all"}


@pytest.mark.parametrize(
    ("kind", "labels"),
    [
        *(
            (kind, [np.array(row, dtype).tobytes() for row in rows])
            for dtype in ("int64", "int32", "float32", "float64", "uint8")
            for kind, rows in [
                ("ids", [[1], [0, 2], [2]]),
                ("multi-hot", [[0, 1, 0], [1, 0, 1], [0, 0, 1]]),
            ]
        ),
        ("ids", [b"1", b"0,2", b"2"]),
        ("ids", [[1, -1, -1], [0, 2, -1], [2, -1, -1]]),
    ],
)
def test_packed_and_padded_labels(tmp_path, extract, kind, labels):
    records = [{"image": encoded(picture(n, (6, 5))), "label": labels[n]} for n in range(3)]
    data = extract(write_records(tmp_path / "a.tfrecord", records), "--label-kind", kind)
    assert labels_by_pixels(data) == [["1"], ["0", "2"], ["2"]]


def test_an_npz_of_image_files(tmp_path, extract):
    np.savez(tmp_path / "a.npz", [encoded(picture(n, (6, 5))) for n in range(3)], [1, 0, 1])
    assert labels_by_pixels(extract(tmp_path / "a.npz")) == [["1"], ["0"], ["1"]]

import csv
import runpy
import sys

import numpy as np
import pytest

from tests.helpers import DUMMY_DATA, ROOT, run

pytestmark = pytest.mark.slow


@pytest.fixture
def example(monkeypatch, capsys):
    def example(name, data_dir):
        monkeypatch.setattr(sys, "argv", [name, str(data_dir)])
        runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out

    return example


def true_names(filename):
    with (DUMMY_DATA / "labels.csv").open() as file:
        [row] = (row for row in csv.DictReader(file) if f"images/{row['photo_id']}.png" == filename)
    return [name for name, cell in row.items() if cell == "1"]


def test_keras_learns_the_shapes(example, data_dir):
    assert float(example("train_keras.py", data_dir).split("macro AUC on test:")[1]) > 0.9


def test_the_masked_loss_weighs_positives_and_ignores_unknowns(data_dir):
    data, model = runpy.run_path(str(ROOT / "examples/masked_loss.py"))["main"](data_dir)
    images, labels, mask = (part.numpy() for part in next(iter(data.batches(dtype="float32"))))
    chance = 1 / (1 + np.exp(-model.predict(images, verbose=0)))
    each = -data.pos_weight() * labels * np.log(chance) - (1 - labels) * np.log(1 - chance)
    assert 0 < mask.mean() < 1
    for truth in (labels, np.where(mask, labels, 1)):
        loss = model.evaluate(images, truth, sample_weight=mask, verbose=0)
        assert loss == pytest.approx((each * mask).mean(), rel=1e-4)


def test_a_batch(example, shapes_dir):
    heading, *rows = example("load_a_batch.py", shapes_dir).splitlines()
    assert (heading, len(rows)) == ("images (8, 48, 48, 3) labels (8, 4)", 8)
    assert all(row.endswith("] " + ", ".join(true_names(row.split()[0]))) for row in rows)


def test_a_record_as_numpy(shapes_dir):
    printed = run("python", ROOT / "examples/record_to_numpy.py", shapes_dir).stdout
    assert printed.startswith("float32 (48, 48, 3)")
    assert printed.endswith(f"{true_names('images/001.png')}\n")


def test_the_script_draws_the_committed_labels(tmp_path):
    runpy.run_path(str(DUMMY_DATA / "make.py"))["main"](tmp_path)
    assert (tmp_path / "labels.csv").read_bytes() == (DUMMY_DATA / "labels.csv").read_bytes()

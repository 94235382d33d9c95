"""Real processes that are killed, interrupted, short of space or run twice."""

import os
import resource
import signal
import subprocess

import psutil
import pytest

from image_multilabel.versions import stored
from tests.helpers import command_line, contents, pets, run, wait_for

pytestmark = pytest.mark.slow

SLOW = "images.size = 700"


def start(source, data_dir, *options):
    line = command_line(
        "image-multilabel", "build", source, "--data-dir", data_dir, "--workers", "2", *options
    )
    return subprocess.Popen(
        line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True
    )


def workers_once_busy(process, data_dir):
    wait_for(lambda: list(data_dir.glob(".pets-1.0.0.pieces/[!.]*")))
    children = psutil.Process(process.pid).children()
    return [child for child in children if "LokyProcess" in " ".join(child.cmdline())]


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("blow", ["kill", "ctrl-c", "kill a worker"])
def test_earlier_data_stays_whole_and_the_next_build_clears_up(source, data_dir, build, blow):
    build(pets(source))
    before = contents(data_dir / "pets/1.0.0")
    process = start(pets(source, 600, SLOW), data_dir, "--overwrite")
    workers = workers_once_busy(process, data_dir)
    assert len(workers) == 2
    assert not any("tensorflow" in region.path for w in workers for region in w.memory_maps())
    if blow == "kill":
        process.kill()
    elif blow == "ctrl-c":
        os.killpg(process.pid, signal.SIGINT)
    else:
        workers[0].kill()
    _, errors = process.communicate(timeout=120)
    assert process.returncode != 0
    assert ("a worker process died" in errors) == (blow == "kill a worker")
    assert "Traceback" not in errors
    wait_for(lambda: not any(map(is_alive, workers)))
    assert contents(data_dir / "pets/1.0.0") == before
    assert len(os.listdir(data_dir / "pets")) == (2 if blow == "kill" else 1)
    build(pets(source, 7), version="2.0.0")
    assert sorted(os.listdir(data_dir / "pets")) == ["1.0.0", "2.0.0"]


def test_two_builds_of_one_version_at_once_build_it_once(source, data_dir):
    pets(source, 100)
    results = [
        process.communicate(timeout=200) for process in [start(source, data_dir) for _ in range(2)]
    ]
    assert sorted("already built" in out for out, _ in results) == [False, True]
    assert all("tensorflow" not in errors.lower() for _, errors in results)
    assert os.listdir(data_dir / "pets") == ["1.0.0"]
    stored.find("pets", data_dir).verify()


def test_a_full_disk(source, tmp_path, build):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk], check=False
    ).returncode:
        pytest.skip("a small disk cannot be mounted without root")
    try:
        build(pets(source), data_dir=disk)
        before = contents(disk / "pets")
        result = run(
            "image-multilabel",
            "build",
            pets(source, 60, SLOW),
            "--data-dir",
            disk,
            "--overwrite",
            status=1,
        )
        assert "No space left on device" in result.stderr
        assert "Traceback" not in result.stderr
        assert contents(disk / "pets") == before
    finally:
        subprocess.run(["umount", disk], check=True)


def test_a_shard_that_cannot_be_written_leaves_nothing(source, data_dir):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    arguments = "build", pets(source, 200), "--data-dir", data_dir
    result = run("image-multilabel", *arguments, status=1, preexec_fn=limit_file_size)
    assert "cannot be written" in result.stderr
    assert not (data_dir / "pets").exists()


def test_a_script_needs_no_main_guard(source, data_dir, tmp_path):
    (tmp_path / "script.py").write_text(
        "import image_multilabel, tensorflow_datasets as tfds\n"
        "print('started')\n"
        f"tfds.builder('image_multilabel', source={str(pets(source, 80))!r},"
        f" data_dir={str(data_dir)!r}, workers=2, file_format='parquet').download_and_prepare()\n"
    )
    printed = run("python", tmp_path / "script.py").stdout
    assert (printed.count("started"), printed.count("80 examples")) == (1, 1)

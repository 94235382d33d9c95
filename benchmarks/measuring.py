"""Times a whole command, and follows the memory of all its processes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil


class Measure(NamedTuple):
    seconds: float
    peak_gb: float

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.peak_gb:.2f} GB"


def measure(*line, **environment):
    """Memory is the sum of the processes' resident sets, sampled five times a second."""
    os.sync()  # Or this run would pay for the writes of the one before.
    with tempfile.TemporaryFile() as log:
        start, peak = time.perf_counter(), 0
        process = subprocess.Popen(
            list(map(str, line)), stdout=log, stderr=log, env=os.environ | environment
        )
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                parent = psutil.Process(process.pid)
                family = [parent, *parent.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.2)
        seconds = time.perf_counter() - start
        if process.poll():
            log.seek(0)
            raise RuntimeError(log.read().decode())
    return Measure(seconds, peak / 1e9)


def our_build(source, data_dir):
    return measure(
        Path(sys.executable).with_name("image-multilabel"), "build", source, "--data-dir", data_dir
    )


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def warm(folder):
    """Reads every file, so that it is in the page cache."""
    subprocess.run(
        ["find", folder, "-type", "f", "-exec", "cat", "{}", "+"],
        stdout=subprocess.DEVNULL,
        check=True,
    )

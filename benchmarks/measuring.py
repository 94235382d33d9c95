"""Times a whole command, and follows the memory and CPU time of its processes. It needs Linux."""

import os
import re
import select
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

CORES = len(os.sched_getaffinity(0))
COMMAND = Path(sys.executable).with_name("image-multilabel")
_SECONDS_BETWEEN_SAMPLES = 0.2


class Measure(NamedTuple):
    seconds: float
    peak_gb: float
    """The highest sampled sum of the processes' resident sets."""
    largest_process_gb: float
    """The highest resident set of any one process, by the kernel's record."""
    cpu_seconds: float
    main_cpu_seconds: float
    disk_read_gb: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.peak_gb:.2f} GB"


class _Family:
    """A process that leads a session, and all that it starts."""

    def __init__(self, leader):
        self.leader, self.seen, self.members = leader, set(), {}
        self.cpu_seconds, self.peak_bytes, self.largest_bytes = {}, 0, 0

    def sample(self):
        # Each process is looked at once. psutil's `children` would read them all every time.
        for pid in set(psutil.pids()) - self.seen:
            self.seen.add(pid)
            with suppress(ProcessLookupError, psutil.NoSuchProcess):
                if os.getsid(pid) == self.leader:
                    self.members[pid] = psutil.Process(pid)
        resident = 0
        for pid, member in list(self.members.items()):
            try:
                self.cpu_seconds[pid] = sum(member.cpu_times()[:2])
                status = Path(f"/proc/{pid}/status").read_bytes()
            except (OSError, psutil.NoSuchProcess):
                del self.members[pid]
                continue
            if sizes := re.search(rb"VmHWM:\s*(\d+) kB\nVmRSS:\s*(\d+)", status):
                self.largest_bytes = max(self.largest_bytes, 1024 * int(sizes[1]))
                resident += 1024 * int(sizes[2])
        self.peak_bytes = max(self.peak_bytes, resident)


@contextmanager
def _started(line, environment):
    """The process's id, and a function that waits some seconds and says whether it has ended.

    On leaving, whatever is left of the process and its children gets SIGKILL.
    """
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            list(map(str, line)),
            stdout=log,
            stderr=log,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            start_new_session=True,
        )
        end = os.pidfd_open(process.pid)
        try:
            yield process.pid, lambda seconds: bool(select.select([end], [], [], seconds)[0])
            # WNOWAIT keeps the id ours until the group is killed.
            result = os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            if result and result.si_status:
                log.seek(0)
                raise RuntimeError(f"{line} ended with {result.si_status}:\n{log.read().decode()}")
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            os.close(end)


def measure(*line, **environment):
    os.sync()  # Or this run would pay for the writes of the one before.
    start = time.perf_counter()
    with _started(line, environment) as (pid, ends_within):
        family = _Family(pid)
        while not ends_within(_SECONDS_BETWEEN_SAMPLES):
            family.sample()
        seconds = time.perf_counter() - start
        family.sample()
        # Samples miss each child's last moments, and the kernel's sum misses orphans.
        main = psutil.Process(pid)
        cpu_seconds = max(sum(family.cpu_seconds.values()), sum(main.cpu_times()[:4]))
        disk_read_bytes = main.io_counters().read_bytes
    return Measure(
        seconds,
        family.peak_bytes / 1e9,
        family.largest_bytes / 1e9,
        cpu_seconds,
        family.cpu_seconds[pid],
        disk_read_bytes / 1e9,
    )


def kill_after(seconds, *line):
    """Runs a command and kills it with its workers. Returns False if it had ended by then."""
    os.sync()
    with _started(line, {}) as (_, ends_within):
        return not ends_within(seconds)


def build_line(source, data_dir, *options):
    return COMMAND, "build", source, "--data-dir", data_dir, *options


def our_build(source, data_dir, *options):
    return measure(*build_line(source, data_dir, *options))


def median(runs):
    return sorted(runs)[len(runs) // 2]

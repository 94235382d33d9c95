"""Runs batches of work on every core of this machine."""

import itertools
import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, Protocol, Self, TypeVar

import loky

from image_multilabel.problems import SourceError

_Work = TypeVar("_Work")
_Result = TypeVar("_Result")

FEW_IMAGES = 32  # Done sooner than a worker could start.
_LARGEST_BATCH = 1000
_BATCHES_FOR_EACH_WORKER = 8
_WAITING_FOR_EACH_WORKER = 4
ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # Otherwise glibc hands each image's buffers back to the system, and faulting them in again
    # takes a third of a worker's time.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**27),
}


class Runner(Protocol):
    def batch_size(self, images: int, left: int) -> int: ...

    def map(self, work: Callable[[_Work], _Result], batches: Iterable[_Work]) -> Iterator[_Result]:
        """The results in order. `work` is a module-level function, or a partial of one."""


class Workers:
    """Processes that start afresh: they import neither TensorFlow nor the user's script."""

    def __init__(self, count: int | None = None) -> None:
        # A daemon, as under `tfds build --num_processes`, may not have children.
        self.count = 1 if multiprocessing.current_process().daemon else count or loky.cpu_count()
        self._pool: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=True)
            self._pool = None

    def batch_size(self, images: int, left: int) -> int:
        """Large at first, to outlast a busy parent, and small at last, to finish together."""
        if images <= FEW_IMAGES:
            return FEW_IMAGES
        return min(_LARGEST_BATCH, -(-left // (self.count * _BATCHES_FOR_EACH_WORKER)))

    def map(self, work: Callable[[_Work], _Result], batches: Iterable[_Work]) -> Iterator[_Result]:
        batches = iter(batches)
        first = list(itertools.islice(batches, 2))
        if self.count == 1 or len(first) < 2:
            yield from map(work, itertools.chain(first, batches))
            return
        self._pool = self._pool or loky.ProcessPoolExecutor(
            self.count,
            initializer=_start_worker,
            initargs=(os.getpid(),),
            env=ENVIRONMENT,
        )
        waiting: deque[Future[_Result]] = deque()
        try:
            for batch in itertools.chain(first, batches):
                waiting.append(self._pool.submit(work, batch))
                if len(waiting) > self.count * _WAITING_FOR_EACH_WORKER:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
        except loky.BrokenProcessPool as error:
            raise SourceError.of(
                "failed build",
                "workers",
                "a worker process died, most likely killed for want of memory",
                "Run it again, with fewer --workers if the images are large.",
            ) from error


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()

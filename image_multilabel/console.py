"""The terminal: progress and warnings on stderr, and the signals that stop a command."""

import signal
import sys
from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import Any

from tqdm import tqdm

from image_multilabel import progress
from image_multilabel.problems import Problem, describe


def tell(message: object) -> None:
    tqdm.write(str(message), file=sys.stderr)


def warn(message: object) -> None:
    tell(f"warning: {message}")


def warn_all(warnings: Collection[Problem]) -> None:
    if len(warnings) > 3:
        tell(describe(warnings, "warning"))
        return
    for warning in warnings:
        warn(warning)


def exit_on_sigterm() -> None:
    """Makes SIGTERM unwind the stack as Ctrl-C does, so that what is half-written is removed."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def showing_progress() -> AbstractContextManager[None]:
    return progress.shown_by(_bar)


def _bar(title: str, total: int | None, unit: str) -> Any:
    """A bar with rate and time left, which appears once the work has taken a second."""
    if total == 0 and not unit:  # Waiting has nothing to count.
        tell(title)
    return tqdm(
        desc=title,
        total=total,
        unit=unit,
        unit_scale=unit == "B",
        delay=1,
        mininterval=0.2 if sys.stderr.isatty() else 2,
        smoothing=0.05,
        leave=False,
    )

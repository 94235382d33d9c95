"""Lets long work say how far it is. Nothing is shown unless a way in has set a display."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol


class Bar(Protocol):
    total: int | None

    def update(self, done: int = 1, /) -> object: ...


Display = Callable[[str, int | None, str], AbstractContextManager[Bar]]
"""Takes a task's title, its total and its unit."""


class _HiddenBar:
    total: int | None = None

    def update(self, done: int = 1, /) -> None:
        pass


_display: ContextVar[Display | None] = ContextVar("display", default=None)


def task(title: str, total: int | None, unit: str = " images") -> AbstractContextManager[Bar]:
    display = _display.get()
    return display(title, total, unit) if display else nullcontext(_HiddenBar())


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)

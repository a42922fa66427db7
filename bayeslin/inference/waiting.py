"""Long waits: the user sees them go by, and Ctrl-C ends them."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any, Self

QUIET = 1.5
"""Seconds of waiting before a bar appears unasked."""
_REDRAW = 0.25

_COMPILER = threading.RLock()
"""PyTensor changes its own settings while it compiles, and all threads share those."""


class Bar:
    """With `wanted` None, it appears after a while, and only in a terminal or a notebook. A thread
    draws it, so it also moves while the caller is held up in a compiler."""

    def __init__(self, label: str, wanted: bool | None = None) -> None:
        self.state: tuple[str, int, int | None] = (label, 0, None)
        """The label, how much is done, and out of how much if that is known."""
        self._wanted, self._closed = wanted, threading.Event()
        self._artist = threading.Thread(target=self._draw, daemon=True)

    def __enter__(self) -> Self:
        self._artist.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._artist.join()

    def _draw(self) -> None:
        if self._wanted is False or (not self._wanted and self._closed.wait(QUIET)):
            return
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn

        console = Console(stderr=True)
        bar = Progress(
            SpinnerColumn(),
            *Progress.get_default_columns(),
            TextColumn("{task.fields[count]}", style="progress.download"),
            console=console,
            auto_refresh=False,
            transient=not self._wanted,
            redirect_stdout=False,
        )

        def table() -> Any:
            label, done, total = self.state
            if [(each.description, each.total) for each in bar.tasks] != [(label, total)]:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(label, total=total, completed=done, count="")
            bar.update(bar.task_ids[0], completed=done, count=f"{done}/{total}" if total else "")
            return bar.make_tasks_table(bar.tasks)

        first = table()
        if console.is_jupyter:  # There Rich's own display shows nothing without ipywidgets.
            from IPython.display import Pretty, display

            output = display(first, display_id=True)
            while not self._closed.wait(_REDRAW):
                output.update(table())
            output.update(table() if self._wanted else Pretty(""))
        elif self._wanted or console.is_terminal:
            with bar:
                while not self._closed.wait(_REDRAW):
                    table()
                    bar.refresh()
                table()


_BAR: ContextVar[Bar | None] = ContextVar("bar", default=None)


@contextmanager
def _showing(bar: Bar) -> Iterator[Bar]:
    token = _BAR.set(bar)
    try:
        yield bar
    finally:
        _BAR.reset(token)


@contextmanager
def unannounced() -> Iterator[None]:
    """Waits within this block show nothing: a study has its own bar, or the user wants none."""
    with _showing(Bar("", wanted=False)):
        yield


@contextmanager
def waiting(label: str) -> Iterator[Callable[[int, int], None]]:
    """A step that may take long. It may call what this yields with its (done, total).

    A step within another takes over that one's bar, so that many short steps show as one wait.
    """
    with interruptible(), ExitStack() as stack:
        bar = _BAR.get() or stack.enter_context(_showing(stack.enter_context(Bar(label))))
        before, bar.state = bar.state, (label, 0, None)

        def count(done: int, total: int) -> None:
            bar.state = (label, done, total)

        try:
            yield count
        finally:
            bar.state = before


@contextmanager
def compiling() -> Iterator[None]:
    """The wait for PyTensor and Numba, for one thread at a time."""
    with waiting("Compiling the model"), _COMPILER:
        yield


class _Keyboard:
    """A handler for Ctrl-C that remembers it."""

    pressed = False

    def __call__(self, *_: Any) -> None:
        self.pressed = True
        raise KeyboardInterrupt


@contextmanager
def interruptible() -> Iterator[None]:
    """Raises Ctrl-C again if the block swallowed it, or turned it into another error.

    Numba does both: Python cannot raise from within a callback of its compiler.
    """
    keyboard = signal.getsignal(signal.SIGINT)
    with ExitStack() as stack:
        if threading.current_thread() is not threading.main_thread():
            keyboard = None
        elif keyboard is signal.default_int_handler:
            keyboard = stack.enter_context(_listening())
        try:
            yield
        finally:
            if isinstance(keyboard, _Keyboard) and keyboard.pressed:
                raise KeyboardInterrupt from None


@contextmanager
def _listening() -> Iterator[_Keyboard]:
    keyboard, report = _Keyboard(), sys.unraisablehook

    def unless_interrupt(lost: Any) -> None:
        if not issubclass(lost.exc_type, KeyboardInterrupt):
            report(lost)

    try:
        sys.unraisablehook = unless_interrupt
        signal.signal(signal.SIGINT, keyboard)
        yield keyboard
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.unraisablehook = report

"""Ctrl-C is never swallowed, and a long wait shows."""

import ctypes
import signal
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

import pytest

import bayeslin as bl
from bayeslin.inference import waiting as module
from bayeslin.inference.waiting import compiling, unannounced, waiting


def press():
    signal.raise_signal(signal.SIGINT)


def swallowed():
    with suppress(KeyboardInterrupt):
        press()


def disguised():
    try:
        press()
    except KeyboardInterrupt:
        raise RuntimeError("no compiled object yet") from None


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("step", [press, swallowed, disguised, ctypes.CFUNCTYPE(None)(press)])
def test_ctrl_c_ends_the_step_that_it_fell_in(step):
    hook, reached = sys.unraisablehook, []
    with pytest.raises(KeyboardInterrupt), waiting("All"):
        with compiling():
            step()
        reached.append("the next step")
    assert not reached
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert sys.unraisablehook is hook


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(module, "QUIET", 0.01)
    monkeypatch.setattr(module, "_REDRAW", 0.01)
    monkeypatch.setenv("TERM", "xterm")


def test_a_terminal_shows_each_step_in_turn(impatient, monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with waiting("Sampling") as count:
        with compiling():
            until(lambda: "Compiling the model" in capsys.readouterr().err)
        count(7, 90)
        until(lambda: "7/90" in capsys.readouterr().err)


def test_a_notebook_shows_one_bar_and_then_clears_it(impatient, monkeypatch):
    opened, shown = [], []

    def display(bar, display_id):
        opened.append(bar)
        return SimpleNamespace(update=shown.append)

    fake = SimpleNamespace(display=display, Pretty=str)
    monkeypatch.setitem(sys.modules, "IPython.display", fake)
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    with waiting("Sampling"), compiling():
        until(lambda: shown and "Compiling" in shown[-1]._repr_mimebundle_(None, None)["text/html"])
    assert (len(opened), shown[-1]) == (1, "")


def test_a_pipe_and_a_study_get_no_bar(impatient, monkeypatch, capsys):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    with compiling():
        time.sleep(0.1)
    monkeypatch.setenv("FORCE_COLOR", "1")
    with unannounced(), compiling():
        time.sleep(0.1)
    assert capsys.readouterr().err == ""


def test_a_warning_from_a_wait_points_at_the_users_line():
    table = {"x": range(8), "y": [0, 0, 0, 0, 1, 1, 1, 1]}
    with pytest.warns(bl.BayeslinWarning, match="separated") as caught:
        bl.Model("y ~ x", table, family="binomial").fit("fast", seed=1).summary()
    assert {each.filename for each in caught} == {__file__}

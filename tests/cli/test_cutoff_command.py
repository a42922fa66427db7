"""`bayeslin cutoff`, and the figure that it draws."""

import json

import numpy as np
import pandas as pd
import pytest
import typer
from cutoff import literal
from matplotlib.figure import Figure
from typer.testing import CliRunner

from bayeslin import InputError
from bayeslin.cli.cutoff_command import cutoff
from bayeslin.cutoff import RULES, select
from bayeslin.plots.cutoffs import cutoff_figure

Y = literal.noisy(100, amplitude=10)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = typer.Typer()
    app.command()(cutoff)

    def run(text, options):
        (tmp_path / "terms.csv").write_text(text)
        arguments = ["terms.csv", "--column", "y", *options.split()]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run


def test_the_command_gives_the_librarys_answer(command, tmp_path):
    weights = np.linspace(1, 2, 100)
    text = pd.DataFrame({"y": Y, "l": weights}).to_csv()
    printed = command(
        text, "--sigma estimate --depth unlimited --weights l --json r.json --plot p.png"
    )
    expected = select(Y, "estimate", depth=None, weights=weights)
    assert f"{expected.cutoff} of 100 terms" in printed
    assert json.loads((tmp_path / "r.json").read_text())["estimate"] == pytest.approx(
        expected.estimate
    )
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "text", ["y\n9\n6.5\n0\n\n", "k;y\r\n1;9,0\r\n2;6,5\r\n3;0\r\n", "k,y\n1,9\n2,6.5\n3,0\n4,\n"]
)
def test_files_as_people_save_them(command, text):
    assert "2 of 3 terms\nestimate  15.5\n" in command(text, "--sigma 1")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("k,y\n1,9\n2,\n3,1\n", "--sigma 1", "blank or NaN in data row 2"),
        ("y\n9\nNA\n1\n", "--sigma 1", "blank or NaN in data row 2"),
        ("y\n9\ninf\n1\n", "--sigma 1", "infinite|inf"),
        ("k,y\n1,\n", "--sigma 1", "empty"),
        ("k,z\n1,2\n", "--sigma 1", "Unknown column"),
        ("y\n1\n", "--sigma one", "--sigma must be"),
        ("y\n1\n", "--sigma 0", "sigma must be"),
        ("y\n1\n", "--sigma 1 --depth 2.5", "--depth must be"),
        ("y\n1\n", "--sigma 1 --plot p.doc", "plot format"),
        ("y\n1\n", "--sigma 1 --json terms.csv", "overwritten"),
    ],
)
def test_bad_input_is_named(command, text, options, message):
    with pytest.raises(InputError, match=message):
        command(text, options)


@pytest.mark.parametrize("rule", RULES)
def test_the_figure_marks_the_choice_on_the_path_and_at_the_criterions_minimum(rule):
    chosen = select([0 * Y, Y], 1, rule=rule)
    top, bottom = cutoff_figure(chosen, row=1, name="$y$", figure=Figure()).axes
    assert top.lines[0].get_ydata() == pytest.approx(Y.cumsum())
    assert top.lines[1].get_xydata()[0] == pytest.approx([chosen.cutoff[1], chosen.estimate[1]])
    assert bottom.lines[1].get_ydata()[0] == bottom.lines[0].get_ydata().min()
    assert top.get_title().startswith(r"\$y\$")


def test_the_reading_options_reach_the_file(command):
    terms = [1200, 2300, 1100, 1050, 1020, 1010]
    text = "y\nnot this\nk\ty\n" + "".join(f"1\t{term / 1000:.3f}\n" for term in terms)
    printed = command(text, "--sigma 1 --skip 2 --sep tab --decimal , --encoding ascii")
    assert printed == command("y\n" + "\n".join(map(str, terms)), "--sigma 1")

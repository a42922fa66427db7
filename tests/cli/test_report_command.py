import json
import subprocess
import sys
from pathlib import Path

import pytest

import bayeslin as bl
from bayeslin.cli.main import run

QUICK = ("--method", "fast", "--replicates", "40", "--seed", "3", "--jobs", "1")
ENGEL = ("report", "engel", "foodexp ~ income", *QUICK)


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def ran(*arguments):
        with pytest.raises(SystemExit) as stop:
            run(list(arguments))
        return stop.value.code, *capsys.readouterr()

    return ran


def test_it_gives_what_the_library_gives(command):
    status, out, err = command(
        *("report", "stackloss", "stackloss ~ airflow + watertemp + acidconc", *QUICK),
        *("--target", "airflow", "--target", "acidconc", "--prior", "Normal(1, 5)"),
        *("--scale", "3", "--level", "0.9", "-o", "new/r.html", "--json", "r.txt"),
    )
    model = bl.Model(
        "stackloss ~ airflow + watertemp + acidconc",
        bl.datasets.load("stackloss"),
        target=["airflow", "acidconc"],
        prior=bl.priors.Normal(mean=1, sd=5),
        scale=3,
    )
    report = bl.report(model, method="fast", replicates=40, seed=3, level=0.9)
    assert (status, out) == (0, f"{report}\n")
    assert "Wrote new/r.html" in err
    assert json.loads(Path("r.txt").read_text()) == report.to_dict()
    assert Path("new/r.html").read_text(encoding="utf-8") == report.to_html() + "\n"


def test_a_file_wins_over_a_shipped_name_and_warnings_are_plain(command):
    Path("engel").write_text("[red]x,y\n" + "".join(f"{i},{int(i > 5)}\n" for i in range(12)))
    status, out, err = command("report", "engel", "y ~ `[red]x`", "--family", "binomial", *QUICK)
    assert status == 0
    assert "12 rows" in out
    assert err.startswith("Warning: The data show separation")
    assert "[red]x" in err
    assert ".py" not in err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("report", "absent.csv", "y ~ x"), "absent.csv"),
        (("report", "engel", "foodexp ~ incme"), "income"),
        (("report", "engel", "foodexp ~ `\x1b[2J[/b]`"), "[/b]"),
        ((*ENGEL, "--family", "poison"), "poisson"),
        ((*ENGEL, "--prior", "normal(5)"), "normal(0, 5)"),
        ((*ENGEL, "--prior", "normal(0, -1)"), "positive"),
        ((*ENGEL, "--level", "95"), "0.95"),
        ((*ENGEL, "--replicates", "many"), "--replicates"),
    ],
)
def test_bad_input_is_a_short_message(command, arguments, words):
    status, out, err = command(*arguments)
    assert (status, out) == (2, "")
    assert words in err
    assert "Traceback" not in err
    assert "\x1b" not in err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--json", "./data.csv"), "overwritten"),
        (("-o", "link.html"), "overwritten"),
        (("-o", "a.html", "--json", "a.html"), "overwritten"),
        (("-o", "data.csv/a.html"), "not a folder"),
        (("--json", "."), "folder"),
        (("-o", "a.pdf"), ".html"),
        (("-o", "a.json"), "--json"),
        (("-o", "x" * 300 + ".html"), "Cannot write"),
    ],
)
def test_an_unsafe_output_is_refused_before_the_work(command, monkeypatch, options, words):
    Path("data.csv").write_text("x,y\n1,2\n")
    Path("link.html").symlink_to("data.csv")
    monkeypatch.setattr(bl.Model, "__init__", lambda *_, **__: pytest.fail("the work began"))
    status, _, err = command("report", "data.csv", "y ~ x", *options)
    assert status == 2
    assert words in err
    assert Path("data.csv").read_text() == "x,y\n1,2\n"


def test_version(command):
    assert command("--version") == (0, f"bayeslin {bl.__version__}\n", "")


def test_help_lists_the_commands_and_loads_nothing_heavy():
    call = [sys.executable, "-X", "importtime", "-m", "bayeslin", "--help"]
    done = subprocess.run(call, capture_output=True, text=True, check=True)
    assert {"report", "cutoff", "study"} <= set(done.stdout.split())
    assert not {"pymc", "matplotlib", "arviz", "pandas", "scipy"} & set(done.stderr.split())

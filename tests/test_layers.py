"""Imports point one way, and heavy libraries load only on first use."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bayeslin as bl

PACKAGE = Path(bl.__file__).parent
LAYERS = [
    {"errors", "arrays", "text"},
    {"arguments", "files", "algebra"},
    {"families", "priors", "cutoff"},
    {"data", "scenarios"},
    {"terms", "datasets"},
    {"targets"},
    {"inference"},
    {"intervals", "theory"},
    {"diagnostics"},
    {"models"},
    {"archive"},
    {"studies"},
    {"results"},
    {"plots"},
    {"pages"},
    {"api", "sequence"},
    {"cli"},
    {"__main__"},
]
RANK = {name: rank for rank, layer in enumerate(LAYERS) for name in layer}


def imported(node):
    """The modules that this code names, even if only for its annotations."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    for child in ast.iter_child_nodes(node):
        yield from imported(child)


def test_imports_point_one_way():
    wrong = []
    for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imported(ast.parse(path.read_text(encoding="utf-8"))):
            package, other, *_ = [*name.split("."), ""]
            inside = package == "bayeslin" and other not in {own, "__version__"}
            if inside and RANK.get(other, RANK["api"]) >= RANK[own]:
                wrong.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert wrong == []


def test_pages_and_plots_read_no_private_field():
    private = [
        f"{path.name}: {ast.unparse(node)}"
        for folder in ("pages", "plots")
        for path in (PACKAGE / folder).glob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Attribute) and re.match("_[^_]", node.attr)
    ]
    templates = (path.read_text(encoding="utf-8") for path in (PACKAGE / "pages").glob("*.html"))
    assert private + [each for text in templates for each in re.findall(r"\w\._\w+", text)] == []


def test_no_submodule_shares_a_public_functions_name():
    modules = {path.stem for path in PACKAGE.iterdir()}
    assert not {name for name in bl.__all__ if callable(getattr(bl, name))} & modules


@pytest.mark.parametrize(
    "code",
    [
        "import bayeslin.cli.main",
        "import bayeslin as bl; bl.cutoff.select([3.0, 1.0], sigma=1)",
        "import bayeslin as bl; m = bl.Model('damage ~ .', bl.datasets.load('challenger'), "
        "family='binomial'); bl.check(m.fit('fast', seed=1), seed=1).joint",
    ],
)
def test_heavy_libraries_stay_unloaded(code):
    heavy = "{'pymc', 'pytensor', 'nutpie', 'matplotlib', 'arviz', 'xarray'}"
    script = f"{code}; import sys; print(sorted({heavy} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"

"""The case studies' form. `make case-studies QUICK=1` runs them."""

import ast
import re
from pathlib import Path

import pytest

import bayeslin as bl

ROOT = Path(__file__).parents[1]
FILES = sorted((ROOT / "case_studies").glob("*.py"))
SCRIPTS = [path for path in FILES if path.stem != "common"]
MANUAL = ROOT / "docs" / "case-studies.md"


def is_public(dotted):
    """Whether each step from the package is in an `__all__`."""
    holder = bl
    for name in dotted.split(".")[1:]:
        if not isinstance(holder, type(bl)):
            break
        if name not in getattr(holder, "__all__", ()):
            return False
        holder = getattr(holder, name)
    return True


def private_uses(source):
    used = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            used |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            used |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute):
            used.add(ast.unparse(node))
    return {
        name
        for name in used
        if re.search(r"(?<!^self)\._(?!_)", name)
        or (re.fullmatch(r"(bl|bayeslin)(\.\w+)+", name) and not is_public(name))
    }


@pytest.mark.parametrize(
    "source",
    ["import bayeslin.api", "from bayeslin.plots import style", "bl.theory.sieves", "model._spec"],
)
def test_a_private_use_is_seen(source):
    assert private_uses(source)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_uses_only_the_public_api(path):
    assert not private_uses(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", SCRIPTS, ids=lambda path: path.stem)
def test_has_a_section_with_a_small_figure(path):
    assert "Page(__doc__)" in path.read_text(encoding="utf-8")
    sections = MANUAL.read_text(encoding="utf-8").split("\n## ")[1:]
    (section,) = (each for each in sections if f"(../case_studies/{path.name})" in each)
    (image,) = re.findall(r"!\[.+\]\((images/.+)\)", section)
    assert (MANUAL.parent / image).stat().st_size < 80_000

"""The manual's examples run, its links resolve, and its API reference is complete."""

import doctest
import inspect
import re
from functools import partial, partialmethod
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote, urlsplit

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

import bayeslin as bl

ROOT = Path(__file__).parents[1]
PACKAGE = Path(bl.__file__).parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = ROOT / "docs" / "api.md"
MARKDOWN = MarkdownIt().enable("table")
DOCUMENTED = [
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(PACKAGE.rglob("*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


def examples(page):
    """Each Python block, padded so that a traceback names the page's own line."""
    return [
        "\n" * (token.map[0] + 1) + token.content
        for token in MARKDOWN.parse(page.read_text(encoding="utf-8"))
        if token.type == "fence" and token.info == "python"
    ]


def rendered(page):
    return BeautifulSoup(MARKDOWN.render(page.read_text(encoding="utf-8")), "html.parser")


def anchors(page):
    """The names that GitHub gives a page's headings."""
    headings = rendered(page).select("h1, h2, h3, h4")
    return {re.sub(r"[^\w -]", "", h.text.lower()).replace(" ", "-") for h in headings}


def names_in(element):
    """The names that start a span of code: `fit(seed)` documents `fit`, and not `seed`."""
    return {code.text.partition("(")[0] for code in element.select("code")}


def briefly(function, *arguments, **options):
    return function(*arguments, **options | {"replicates": 20, "n_jobs": 1})


@pytest.fixture
def cheap(monkeypatch, tmp_path):
    """A folder for the examples' files, short studies, and a cluster within this process."""
    import distributed

    monkeypatch.chdir(tmp_path)
    for name in ("report", "coverage", "study", "calibration"):
        monkeypatch.setattr(bl, name, partial(briefly, getattr(bl, name)))
    compare = bl.sequence.compare
    monkeypatch.setattr(bl.sequence, "compare", lambda rows, **given: compare(rows[:20], **given))
    local = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    start = partialmethod(distributed.Client.__init__, processes=False, n_workers=1, **local)
    monkeypatch.setattr(distributed.Client, "__init__", start)
    yield
    plt.close("all")


# One test for all pages, so that under xdist too they share a process, and so its compiled models.
def test_examples_run(cheap, subtests):
    for page in PAGES:
        with subtests.test(page.name):
            namespace = {"__name__": "example"}
            for code in examples(page):
                # Bambi is not a dependency; tests/custom checks its models where it is installed.
                if "import bambi" not in code:
                    exec(compile(code, page, "exec"), namespace)
    assert {"report.html", "report.json", "fit.nc", "study.html"} <= {
        path.name for path in Path().iterdir()
    }


@pytest.mark.parametrize("module", DOCUMENTED)
def test_docstring_examples_give_their_output(module):
    outcome = doctest.testmod(import_module(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken = []
    for element in rendered(page).select("a[href], img[src]"):
        link = urlsplit(element.get("href") or element["src"])
        if link.scheme:
            continue
        path = page.parent / unquote(link.path) if link.path else page
        if not path.exists() or (link.fragment and unquote(link.fragment) not in anchors(path)):
            broken.append(link.geturl())
    assert broken == []


def test_readme_links_to_every_page():
    linked = {ROOT / link["href"] for link in rendered(PAGES[0]).select("a[href]")}
    assert set(PAGES[1:]) - linked == set()


def test_reference_has_every_public_name():
    reference = rendered(REFERENCE)
    assert set(bl.__all__) - names_in(reference) == set()
    for name in bl.__all__:
        if inspect.ismodule(module := getattr(bl, name)):
            rows = [row for row in reference.select("tr") if row.td and row.td.text == name]
            assert set(module.__all__) - set().union(*map(names_in, rows)) == set(), name


def results():
    data, prior = bl.datasets.load("challenger"), bl.priors.Normal(1.0, intercept=True)
    model = bl.Model("damage ~ scale(temperature)", data, family="binomial", prior=prior)
    report = briefly(bl.report, model, method="fast", seed=1)
    terms = [9.0, 6.0, 4.0, 0.3, -0.2]
    chosen = bl.cutoff.select(terms, sigma=1.0)
    design = pd.DataFrame({"x": range(20)})
    return [
        *(model, model.mle(), report, report.fit, report.check, report.studies["fitted"]),
        *(report.bounds, *report.bounds.targets.values(), chosen, chosen.trace()),
        bl.Model("foodexp ~ s(income)", bl.datasets.load("engel")).sieve_diagnostics(),
        briefly(bl.study, bl.scenarios.glm, {"n": [30]}, {"linear": "y ~ ."}, seed=1),
        briefly(bl.calibration, model, seed=1),
        bl.plan("y ~ x", design, truth={"Intercept": 0, "x": 0.1}, family="poisson"),
        bl.cutoff.select_linear([[2.0, 0.0], [0.0, 1.0]], [4.0, 1.0], [1, 1], sigma=1.0),
        bl.cutoff.oracle(terms, sigma=1.0),
        bl.cutoff.risk_bound(terms, sigma=1.0),
        bl.sequence.posterior(terms, sigma=1.0),
        bl.sequence.compare(terms, 1.0, replicates=5, seed=1),
    ]


def test_reference_has_every_attribute_of_every_result():
    # A row describes the classes in its first cell or, failing that, the one in its header.
    described = {}
    for table in rendered(REFERENCE).select("table"):
        if table.th.text.startswith("On"):
            for row in table.select("tbody tr"):
                for owner in names_in(table.th) or names_in(row.td):
                    described.setdefault(owner, set()).update(names_in(row))
    for result in results():
        listed = set().union(*(described.get(kind.__name__, ()) for kind in type(result).__mro__))
        public = {name for name in dir(result) if not name.startswith("_")} - set(dir(tuple))
        assert public - listed == set(), type(result).__name__

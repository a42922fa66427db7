import pytest

REPORTS = ("challenger", "separated", "smooth", "wide", "hostile", "own", "clustered")
A4 = 680
"""In CSS pixels, between the page's margins."""
EDGES = "cells => cells.map(each => each.getBoundingClientRect().{})"


@pytest.fixture
def visit(browser, tmp_path):
    """Open a saved report, offline, and record whatever it asks for or complains of."""
    context = browser.new_context(offline=True, viewport={"width": 390, "height": 800})

    def opened(report):
        path, page, events = tmp_path / "report.html", context.new_page(), []
        report.save(path)
        own = ("data:", path.as_uri())
        page.on("request", lambda each: each.url.startswith(own) or events.append(each.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        return page, events

    yield opened
    context.close()


@pytest.mark.parametrize("name", REPORTS)
def test_a_page_is_whole_offline_and_fits_a_phone(visit, request, name):
    report = request.getfixturevalue(name)
    page, events = visit(report)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert events == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    widths = page.evaluate("[...document.images].map(each => each.naturalWidth)")
    assert len(widths) >= 2
    assert min(widths) > 0  # an SVG that is not well formed has no size
    assert not {"nan", "NaN", "None", "inf", "<NA>"} & set(page.inner_text("body").split())
    assert page.inner_text(".lead") == report.to_dict()["headline"]


def test_hostile_names_stay_text(visit, hostile):
    page, _ = visit(hostile)
    assert page.locator("script, img:not([src^='data:'])").count() == 0
    text = page.inner_text("#answer")
    assert "<img src=x onerror=alert(1)>" in text
    assert "<script>alert(2)</script>" in text
    assert "{{ 7*7 }}" in text
    assert r"bell\x07\x1b[2J\u202e" in text


def test_the_summary_leads_to_a_folded_target(visit, wide):
    page, _ = visit(wide)
    assert page.locator("#evidence details[open]").count() == 1
    assert page.locator("#evidence details:has(img)").count() == 6
    assert "6 of the 30 targets" in page.inner_text("#evidence")
    assert not page.is_visible("#target-29")
    page.click("#answer a:text-is('x28')")
    page.wait_for_selector("#target-29", state="visible")
    span = page.inner_text("#answer tr:has(a:text-is('x28')) b")
    assert span in page.inner_text("#target-29")


def test_on_a_phone_names_stay_beside_their_figures(visit, wide):
    page, _ = visit(wide)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    page.evaluate("document.querySelectorAll('.scroll').forEach(each => each.scrollLeft = 999)")
    assert min(page.eval_on_selector_all("tbody th", EDGES.format("left"))) >= 0
    assert max(page.eval_on_selector_all(".answers td", EDGES.format("right"))) <= 390


@pytest.mark.parametrize("name", ["challenger", "smooth", "hostile", "own"])
def test_on_a4_no_column_is_lost(visit, request, name):
    page, _ = visit(request.getfixturevalue(name))
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4, "height": 1000})
    assert max(page.eval_on_selector_all("th, td", EDGES.format("right"))) <= A4 + 1

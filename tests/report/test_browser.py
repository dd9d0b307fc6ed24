"""The report in headless Chromium. Every test also fails on a console error or a network request."""

import shutil

import pytest

from hf_ttseval.report import write_report

playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.slow

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser, scored, texts, tmp_path):
    page, faults = browser.new_page(offline=True), []
    page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    page.goto(write_report(scored, tmp_path / "report.html", title=texts["tag"], by="style", metrics="wer").as_uri())
    yield page
    page.close()
    assert faults == []


def ids(page):
    return page.locator("tbody").evaluate_all("bodies => bodies.map(body => body.dataset.id)")


def test_sorting_filtering_and_paging(page, texts):
    assert ids(page)[0] == "loop"
    page.click("[data-sort='0']")
    assert ids(page)[0] == "plain"
    page.click("#more")
    assert ids(page)[-1] == "loop" and sorted(ids(page)) == sorted(texts)
    page.click("[data-sort=id]")
    assert ids(page)[:3] == ["drop", "loop", "lost"]

    page.fill("#search", "LIVER")
    assert ids(page) == ["swap"]
    assert page.locator("tbody del, tbody ins").all_inner_texts() == ["river", "liver"]
    page.fill("#search", "")
    for flag, case in (("failed", "lost"), ("silent", "quiet"), ("runaway", "loop")):
        page.select_option("#show", f"flag:{flag}")
        assert ids(page) == [case]
    page.click(".word-error[data-target=close]")
    assert ids(page) == ["drop"]
    page.click("#clear")
    assert page.inner_text("#count") == f"{len(texts)} of {len(texts)} cases"


def test_embedded_and_linked_clips_play(page):
    page.click("#more")
    for button, scheme in ((".play.embedded", "data:"), (".play:not(.embedded):enabled", "file:")):
        page.locator(f"tbody tr:last-child {button}").first.click()
        page.wait_for_function("player.currentTime > 0.1")
        assert page.evaluate("player.currentSrc").startswith(scheme)
        assert page.evaluate("player.duration") == pytest.approx(1.2, abs=0.15)


def test_users_text_stays_text(page, texts):
    page.click("#more")
    for case in ("tag", "quote", "sum"):
        assert page.inner_text(f"tbody[data-id={case}] bdi") == texts[case]
        assert texts[case] in page.inner_text("#differences")
    assert page.inner_text("h1") == texts["tag"]
    assert texts["tag"] in page.inner_text("#method")
    assert page.evaluate("window.hacked") is None
    assert page.locator("img").count() == 0


def test_it_follows_the_colour_scheme_and_fits_a_phone(page):
    backgrounds = set()
    for scheme, width in (("light", 1280), ("dark", 360)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert len(backgrounds) == 2

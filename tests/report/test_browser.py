import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import Locator, expect, sync_playwright
from support.server import completion, ratings

MARKUP = "</noscript><img src=x> &lt;b&gt;"
STOCK_FAILURE = "I do not have a definitive answer for this checklist item."
LINES = """all => all.map((each) => {
  const text = new Range();
  text.selectNodeContents(each);
  return text.getClientRects().length;
})"""
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture
def browse():
    """Opens a report, and fails the test on any console message or request of the page's own.

    Playwright runs an event loop, as commands do, so the browser lasts only for the block.
    """
    chromium = shutil.which("chromium") or pytest.skip("needs chromium on PATH")

    @contextmanager
    def opened(name="report.html", fragment="", **options):
        address, noise = Path(name).absolute().as_uri(), []
        with sync_playwright() as playwright:
            flags = [f"--disable-{each}" for each in QUIET]
            page = playwright.chromium.launch(executable_path=chromium, args=flags).new_page(
                **options
            )
            page.on("console", lambda message: noise.append(message.text))
            page.on("pageerror", noise.append)
            page.on("request", lambda request: noise.append(request.url.partition("#")[0]))
            page.goto(address + fragment)
            yield page
        assert noise == [address]

    return opened


@pytest.fixture
def report(grade, job, judge):
    """Three jobs, by a judge that quotes the search result without its escapes."""
    quote = 'if (size < 0) { parse_header(buffer, "raw");'
    judge.script = lambda request: completion(ratings(request, quote=quote))
    jobs = [job(0), job(1, "uncertain", STOCK_FAILURE), job(2, questions=[], summary=MARKUP)]
    assert grade(jobs, "--report", "report.html").code == 0


def shown_jobs(page):
    return [cve[-1] for cve in page.locator("#jobs tbody tr:visible a").all_inner_texts()]


def test_filter_sort_and_open_a_job(report, browse):
    with browse() as page:
        assert page.locator("h2:visible").all_inner_texts()[:3] == [
            "Verdicts to hold",
            "Fix first",
            "Jobs",
        ]
        page.get_by_role("searchbox").fill("cve-2099-1002 SHOP")
        assert shown_jobs(page) == ["2"]
        expect(page.locator("#jobs output")).to_have_text("1 of 3")
        page.get_by_role("searchbox").fill("")
        page.get_by_label("Decision", exact=True).select_option("unverifiable")
        assert shown_jobs(page) == ["2"]
        page.get_by_label("Decision", exact=True).select_option("")
        for order in (["1", "0", "2"], ["0", "1", "2"]):  # Ungraded stays last.
            page.get_by_role("button", name="Answer quality").click()
            assert shown_jobs(page) == order
        page.locator("#jobs tbody td").first.click()
        dialog = page.get_by_role("dialog")
        expect(dialog.locator("mark:visible", has_text="size < 0")).to_have_count(1)
        expect(dialog.get_by_text("vendor/libdemo/header.c", exact=True)).to_be_visible()
        answer, tools = (
            dialog.get_by_text(each).bounding_box()
            for each in ("The agent's answer", "What the tools")
        )
        assert answer["y"] == tools["y"]
        dialog.get_by_text("Answer quality").click()
        expect(dialog.locator("p:visible", has_text="Mock.").first).to_be_visible()
        dialog.get_by_role("link", name="Close").click()
        expect(dialog).to_have_count(0)


def test_the_keyboard_alone_opens_and_closes_a_job(report, browse):
    with browse() as page:
        page.keyboard.press("Tab")
        link = page.locator(":focus").element_handle()
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text(link.inner_text())
        page.keyboard.press("Escape")
        expect(page.get_by_role("dialog")).to_have_count(0)
        assert link.evaluate("link => link === document.activeElement")


@pytest.mark.parametrize("scripts", [True, False])
def test_a_link_opens_a_job_even_where_scripts_are_blocked(report, browse, scripts):
    with browse(fragment="#job-2", java_script_enabled=scripts) as page:
        expect(page.locator(".said:visible").first).to_have_text(MARKUP)
        page.locator("#job-2 .close").click()
        expect(page.locator("#job-2")).to_be_hidden()


def test_a_phone_shows_each_change_and_whole_figures(cli, grade, job, browse):
    grade([*map(job, range(6))], output="old.json")
    grade([job(number, answer=STOCK_FAILURE) for number in range(6)])
    cli("compare", "old.json", "latest", "--report", "report.html")
    with browse(viewport={"width": 375, "height": 700}) as page:
        changes = page.locator("#comparison td:nth-child(3), .listed td.number").all()
        assert max(box["x"] + box["width"] for box in map(Locator.bounding_box, changes)) < 375
        means = page.locator("figcaption strong").evaluate_all(LINES)
        assert (len(means), set(means)) == (9, {1})


def test_every_kind_of_page_fits_a_phone_in_the_dark(cli, grade, job, bench, agent_run, browse):
    grade([*map(job, range(6))])
    bench([("cwe", "CWE-79", "CWE-89"), ("behavior", "It encrypts files.", "It encrypts.")])
    agent_run("It is lost.")
    cli("compare", "test_results.json", "test_results.json", "--report", "comparison.html")
    for kind in ("bench", "agent"):
        cli("report", f"{kind}.json", "--output", f"{kind}.html")
    for kind, part in (("comparison", "#comparison"), ("bench", "#axes"), ("agent", "#tests")):
        with browse(
            f"{kind}.html", viewport={"width": 375, "height": 700}, color_scheme="dark"
        ) as page:
            expect(page.locator(part)).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") == 375
            expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 24)")

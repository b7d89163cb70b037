import pytest
from playwright.sync_api import Locator, expect

MARKUP = "</noscript><img src=x> &lt;b&gt;"
STOCK_FAILURE = "I do not have a definitive answer for this checklist item."
LINES = """all => all.map((each) => {
  const text = new Range();
  text.selectNodeContents(each);
  return text.getClientRects().length;
})"""


@pytest.fixture
def report(cli, mixed_run):
    assert cli("report", "decided.json", "--output", "report.html").code == 0


def shown(page, part="#jobs"):
    """The numbers of the jobs that a part of the page shows."""
    return "".join(
        cve[-1] for cve in page.locator(f"{part} a[href^='#job/']:visible").all_inner_texts()
    )


def tab_to(page, text):
    for _ in range(40):
        page.keyboard.press("Tab")
        if text in page.evaluate("document.activeElement.textContent"):
            return
    pytest.fail(f"Tab never reaches {text}")


def test_filters_narrow_every_list_and_survive_in_a_link(report, browse):
    with browse() as page:
        assert (shown(page, "#waiting"), shown(page, "#published")) == ("023", "1")
        page.get_by_role("searchbox").fill("cve-2099-1002 SHOP")
        assert (shown(page), shown(page, "#waiting"), shown(page, "#published")) == ("2", "2", "")
        expect(page.locator("#waiting h2")).to_contain_text("1 of 3")
        page.get_by_role("link", name="Clear").click()
        page.get_by_label("Verdict", exact=True).select_option("affected")
        assert (shown(page), shown(page, "#waiting")) == ("3", "3")
        page.get_by_label("Cause", exact=True).select_option("contradicted")
        expect(page.locator("#fixes .item:visible")).to_have_text("None passes the filters.")
        page.get_by_label("Verdict", exact=True).select_option("not affected")
        page.reload()
        assert page.url.endswith("#?verdict=not+affected&cause=contradicted")
        assert (shown(page), shown(page, "#waiting")) == ("0", "0")
        page.get_by_role("link", name="1 unverifiable").click()
        assert shown(page) == "2"
        page.get_by_role("link", name="Clear").click()
        page.locator("#fixes a[href$=no_answer]").dispatch_event("click")
        assert shown(page) == "3"
        page.get_by_role("link", name="Clear").click()
        for place in (0, 2):  # What was not graded stays last in both directions.
            page.get_by_role("button", name="Answer quality").click()
            assert (shown(page).index("3"), shown(page)[-1]) == (place, "2")


def test_an_open_job_leads_from_its_decision_to_the_quoted_output(report, browse):
    with browse(permissions=["clipboard-read", "clipboard-write"]) as page:
        page.locator("#waiting .item").first.click()
        dialog = page.get_by_role("dialog")
        order = (
            "Held: contradicted",
            "Evidence for",
            "Evidence against",
            "Trace read_header.",
            "Overall",
        )
        decision, pro, contra, step, scores = (
            dialog.get_by_text(each).bounding_box()["y"] for each in order
        )
        assert decision < pro == contra < step < scores
        expect(dialog.get_by_role("link", name="deps.lock:9")).to_have_attribute(
            "href", "https://github.com/example/shop/blob/v1/deps.lock#L9"
        )
        expect(dialog.locator(".against q")).to_have_text('parse_header(buffer, "raw");')
        dialog.get_by_role("button", name="Copy").click()
        expect(dialog.get_by_role("button", name="Copied")).to_be_visible()
        assert page.evaluate("navigator.clipboard.readText()").startswith(
            "secjudge review decided.json --job job-0 --cve CVE-2099-1000 --label"
        )
        dialog.get_by_role("link", name="Show in the output").click()
        expect(dialog.locator("mark:visible", has_text='buffer, "raw"')).to_be_in_viewport()


def test_the_keyboard_alone_walks_the_queue(report, browse):
    with browse() as page:
        tab_to(page, "CVE-2099-1000")
        link = page.locator(":focus").element_handle()
        page.keyboard.press("Enter")
        tab_to(page, "Show in the output")
        page.keyboard.press("Enter")
        expect(page.locator(":focus")).to_contain_text("Code Keyword Search parse_header")
        page.keyboard.press("Escape")
        page.wait_for_url(lambda url: "job/" not in url)
        assert link.evaluate("link => link === document.activeElement")
        page.keyboard.press("Enter")
        for cve in ("CVE-2099-1002", "CVE-2099-1003"):
            tab_to(page, "Next")
            page.keyboard.press("Enter")
            expect(page.get_by_role("dialog")).to_contain_text(cve)


def test_back_closes_a_job_and_keeps_the_filter(report, browse):
    with browse(fragment="#job/job-3/CVE-2099-1003?decision=hold") as page:
        dialog = page.get_by_role("dialog")
        dialog.get_by_role("button", name="Previous").click()
        assert page.url.endswith("#job/job-0/CVE-2099-1000?decision=hold")
        page.evaluate("history.back()")
        expect(dialog).to_have_count(0)
        assert (shown(page), page.url.endswith("report.html#?decision=hold")) == ("03", True)
        page.evaluate("history.forward()")
        expect(dialog).to_contain_text("CVE-2099-1000")
        dialog.get_by_role("link", name="Close").click()
        page.wait_for_url(lambda url: url.endswith("#?decision=hold"))
        page.evaluate("location.hash = 'job/gone/CVE-2099-1000'")
        expect(page.get_by_role("alert")).to_be_visible()


@pytest.mark.parametrize("scripts", [True, False])
def test_a_link_opens_a_job_even_where_scripts_are_blocked(report, browse, scripts):
    with browse(fragment="#job/job-2/CVE-2099-1002", java_script_enabled=scripts) as page:
        expect(page.locator(".said:visible").first).to_have_text(MARKUP)
        page.locator(".close:visible").click()
        expect(page.locator("dialog:visible")).to_have_count(0)


def test_a_long_queue_unfolds_and_an_awkward_id_opens_on_a_phone(cli, decided, job, browse):
    awkward = job(9, job_id="a b/c?d#e%20é", answer="Word" * 200)
    decided(*((each, {"status": "unverifiable"}) for each in (*map(job, range(9)), awkward)))
    cli("report", "decided.json", "--output", "report.html")
    with browse(viewport={"width": 375, "height": 700}) as page:
        assert len(shown(page, "#waiting")) == 8
        page.locator("#waiting").get_by_role("button", name="Show 2 more").click()
        assert len(shown(page, "#waiting")) == 10
        page.locator("#waiting").get_by_text("CVE-2099-1009").click()
        page.reload()
        expect(page.get_by_role("dialog")).to_contain_text("a b/c?d#e%20é")
        assert page.get_by_role("dialog").evaluate("dialog => dialog.scrollWidth") <= 375
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_phone_shows_each_change_and_whole_figures(cli, grade, job, browse):
    grade([*map(job, range(6))], output="old.json")
    grade([job(number, answer=STOCK_FAILURE) for number in range(6)])
    cli("compare", "old.json", "latest", "--report", "report.html")
    with browse(viewport={"width": 375, "height": 700}) as page:
        changes = page.locator("#comparison td:nth-child(3), .listed td.number").all()
        assert max(box["x"] + box["width"] for box in map(Locator.bounding_box, changes)) < 375
        means = page.locator("figcaption strong").evaluate_all(LINES)
        assert (len(means), set(means)) == (8, {1})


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


def test_an_agents_test_is_filtered_and_linked_by_its_name(cli, agent_run, browse):
    agent_run("It is lost.", name="late order")
    cli("report", "agent.json", "--output", "report.html")
    with browse(fragment="#test/late%20order?q=LOOKUP") as page:
        expect(page.get_by_role("dialog")).to_contain_text("It is lost.")
        page.keyboard.press("Escape")
        page.wait_for_url(lambda url: "test/late" not in url)
        expect(page.locator("#tests output")).to_have_text("1 of 1")
        page.get_by_label("Result", exact=True).select_option("error")
        expect(page.locator("#tests output")).to_have_text("0 of 1")

"""The page of `explain --html`, in headless Chromium."""

import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

X86 = "--target=x86_64-linux-gnu"
HOSTILE = "</script><img src=x onerror=alert(1)><!--<script> $data &amp;"
SOURCE = f"""double scaled(double *restrict out, const double *a, double s, double t, long *n) {{
  double x = a[1] / s * 3, y = a[0] / t * 3;  // {HOSTILE}
  out[0] = x;
  out[1] = y;
  return y;
}}
void named(int *restrict a) __asm__("<b>bold</b>");
void named(int *restrict a) {{ for (int i = 0; i < 4; i++) a[i] += 7; }}
void thinned(double *restrict out, double *a, long s, long t, long u, long v) {{
  out[0] = a[0] / (s + u);
  out[1] = a[1] / (t + v);
}}
"""
_QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


class Page:
    def __init__(self, browser, path):
        self.browser = browser
        browser.get(path.as_uri())

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return self.browser.execute_script("return [...document.querySelectorAll(arguments[0])].map((it) => it.textContent)", selector)  # fmt: skip

    def hover(self, selector):
        target = self.find(selector)
        script = "arguments[0].scrollIntoView({block: 'nearest', inline: 'start'}); return arguments[0].getBoundingClientRect()"
        box, actions = self.browser.execute_script(script, target), webdriver.ActionChains(self.browser, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(int(box["x"]) + 20, int(box["y"]) + 8)
        actions.perform()

    def open(self, symbol):
        self.find(f'#functions a[title="{symbol}"]').click()
        WebDriverWait(self.browser, 30, 0.02).until(lambda _: self.find('#functions [aria-current="true"]').get_attribute("title") == symbol)  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("there is no chromium or no chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = ["--headless", "--window-size=1500,950", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in *flags, *_QUIET.split(), *["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as running:
        yield running


@pytest.fixture
def opened(folder, browser):
    def open_page(*arguments):
        folder.run("explain", *arguments, "--html", "page.html")
        return Page(browser, folder.path / "page.html")

    yield open_page
    assert browser.get_log("browser") == []


def test_the_panes_are_linked_and_the_graph_shows_the_plan(folder, clang, opened):
    page = opened(folder.write("a.c", SOURCE), X86)
    page.open("scaled")
    page.hover('#source [data-line="3"]')
    assert any("store double" in each for each in page.texts("#left .near"))
    assert any("store <2 x double>" in each for each in page.texts("#right .near"))
    page.hover('#left [data-line="5"]')
    assert page.texts("#source .near") == ["  return y;"]

    assert page.texts(".node.gather") and page.texts(".node.move") and page.texts(".edge")
    page.hover(".node:has(.lane.outside)")
    assert re.search(r"costs [\d.]+\n0: .*fmul.*\n1: .*fmul.*\(used outside\)", page.find("#lanes").text)
    assert [each.startswith("  double x") for each in page.texts("#source .exact")] == [True]

    Select(page.find("#left select")).select_by_visible_text("after slp-vectorizer")
    assert any("fdiv <2 x double>" in each for each in page.texts("#left .vector"))
    page.find("#right button:last-of-type").click()
    assert any("divpd" in each for each in page.texts('#right [data-line="2"]'))

    page.open("thinned")
    assert any("add" in each for each in page.texts(".node.cut"))


def test_the_users_text_stays_text_and_nothing_is_fetched(folder, clang, opened):
    page = opened(folder.write("<i>a.c", SOURCE), X86)
    page.open("scaled")
    assert any(HOSTILE in each for each in page.texts("#source [data-line]"))
    page.open("<b>bold</b>")
    assert page.texts("#where") == ["<i>a.c:8 · <b>bold</b>"]
    assert page.texts("img, i, #where b") == []
    assert page.browser.execute_script("return performance.getEntriesByType('resource')") == []


def test_300_functions_can_be_filtered_and_only_one_is_drawn(folder, opened):
    body = "(ptr %p) {\n  %q = getelementptr i64, ptr %p, i64 1\n  store i64 0, ptr %p\n  store i64 0, ptr %q\n  ret void\n}\n"
    module = "".join(f"define void @f{number}{body}" for number in range(300))
    page = opened(folder.write("m.ll", module), "-mtriple=aarch64-linux-gnu", "-mattr=NEON", "-no-verify")
    assert len(page.texts("#functions a")) == 300
    page.find("#filter").send_keys("f29")
    assert len(page.texts("#functions a:not([hidden])")) == 11
    page.open("f299")
    assert page.texts("#left [data-line]")[0].startswith("define void @f299(")
    assert "assembly" in page.texts("#right button") and len(page.texts(".rows div")) < 50

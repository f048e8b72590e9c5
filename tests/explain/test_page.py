"""The page of `explain --html`, in headless Chromium and Firefox."""

import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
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
        self.browser, self.address = browser, path.as_uri()
        self.visit("")

    def visit(self, fragment):
        """As from a link in a message."""
        self.browser.get("about:blank")
        self.browser.get(self.address + fragment)
        self.wait(lambda: self.texts("main:not([hidden])"))

    def wait(self, condition):
        WebDriverWait(self.browser, 30, 0.02).until(lambda _: condition())

    def run(self, script, *arguments):
        return self.browser.execute_script(script, *arguments)

    def is_in_view(self, selector):
        """Within the window, and not scrolled out of its pane."""
        script = "const {x, y, height} = arguments[0].getBoundingClientRect(); return arguments[0].contains(document.elementFromPoint(x + 30, y + Math.min(height / 2, 30)))"
        return self.run(script, self.find(selector))

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return self.browser.execute_script("return [...document.querySelectorAll(arguments[0])].map((it) => it.textContent)", selector)  # fmt: skip

    def hover(self, selector):
        target = self.find(selector)
        script = "arguments[0].scrollIntoView({block: 'center', inline: 'start'}); return arguments[0].getBoundingClientRect()"
        box, actions = self.browser.execute_script(script, target), webdriver.ActionChains(self.browser, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(int(box["x"]) + 20, int(box["y"]) + 8)
        actions.perform()

    def open(self, symbol):
        self.find(f'#functions a[title="{symbol}"]').click()
        self.wait(lambda: self.texts(f'#functions [aria-current="true"][title="{symbol}"]'))


def chromium():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("there is no chromium or no chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = ["--headless", "--disable-dev-shm-usage", "--host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in *flags, *_QUIET.split(), *["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    running = webdriver.Chrome(options, webdriver.ChromeService(driver))
    return running, lambda: running.get_log("browser")


def firefox():
    binary, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (binary and driver):
        pytest.skip("there is no firefox or no geckodriver")
    options, errors = webdriver.FirefoxOptions(), []
    options.binary_location, options.enable_bidi = binary, True
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    running = webdriver.Firefox(options, webdriver.FirefoxService(driver))
    running.script.add_javascript_error_handler(errors.append)
    return running, lambda: errors


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request):
    running, errors = request.param()
    with running:
        yield running, errors


@pytest.fixture
def opened(folder, browser):
    running, errors = browser

    def open_page(*arguments):
        folder.run("explain", *arguments, "--html", "page.html")
        running.set_window_size(1500, 1000)
        return Page(running, folder.path / "page.html")

    yield open_page
    assert errors() == []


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


FAULTS = """static inline int twice(int x) { return 2 * x; }
extern "C" void four(float *__restrict o, float *a) {
  o[0] = a[0] * 3;
  o[1] = a[1] * 3;
  o[2] = a[2] * 3;
  o[3] = a[3] * 3;
}
extern "C" void wide(char *__restrict o, char *a) { for (int i = 0; i < 32; i++) o[i] = a[i] + 1; }
extern "C" float two(float *o, float *a, int *__restrict p) {
  for (int i = 0; i < 8; i++) o[i] = a[i] * a[i];
  __asm__ volatile("" ::: "memory");
  return p[0] + p[1] + p[2] + p[3] + p[4] + p[5] + p[6] + p[7];
}
extern "C" void loop(float *o, float *a, int n) { for (int i = 0; i < n; i++) o[i] += a[i]; }
struct A { int add(int); }; struct B { int add(int); };
int A::add(int x) { return twice(x) + 1; }
int B::add(int x) { return x + 2; }
extern "C" void far(int *__restrict o, int *a, volatile int *v) {
""" + "  *v = 1;\n" * 60 + """  o[0] = twice(a[0]), o[1] = twice(a[1]), o[2] = twice(a[2]), o[3] = twice(a[3]);
  for (int i = 1; i < *a; i++) o[i] = twice(o[i - 1]) / a[i];
}
"""  # fmt: skip


@pytest.fixture
def faults(folder, clang, opened):
    return opened(folder.write("größe.cpp", FAULTS), X86, "-O3", "-march=x86-64-v3")


def test_any_lane_lights_its_vectors_and_a_line_is_pinned_by_click_or_key(faults):
    faults.open("four")
    faults.hover('#source [data-line="4"]')
    assert any("fmul <4 x float>" in each for each in faults.texts("#right .near"))
    faults.find("#right button:last-of-type").click()
    faults.find('#source [data-line="4"]').click()
    faults.hover('#source [data-line="7"]')
    assert any("vmulps" in each for each in faults.texts("#right .near"))
    faults.find("#source .code").send_keys(Keys.DOWN)
    faults.visit(faults.run("return location.hash"))
    assert faults.texts(".pinned") == ["  o[2] = a[2] * 3;"]
    faults.find("#source .code").send_keys(Keys.ESCAPE)
    assert not faults.texts(".pinned, .near")


def test_all_lanes_are_listed_in_a_box_that_scrolls_and_stays_in_a_narrow_window(faults):
    faults.open("wide")
    faults.browser.set_window_size(700, 800)
    faults.hover(".node.pack")
    assert "\n31: " in faults.texts("#lanes")[0] and faults.is_in_view("#lanes")
    assert faults.run("const box = arguments[0]; box.scrollTop = 1e4; return box.scrollTop", faults.find("#lanes")) > 0
    assert faults.run("return document.documentElement.scrollWidth <= innerWidth")
    webdriver.ActionChains(faults.browser).click().perform()
    held = faults.texts("#lanes")
    faults.hover(".node:last-of-type")
    assert faults.texts("#lanes") == held


def test_each_plan_has_the_listings_names_and_its_nodes_add_up(faults):
    faults.open("two")
    listing = [each.strip() for each in faults.texts("#left .rows div")]
    cards = faults.browser.find_elements("css selector", ".finding:has(.packs)")
    assert len(cards) == 2
    for card in cards:
        card.click()
        script = "return [...document.querySelectorAll('.node:not(.cut)')].map((it) => (it.dispatchEvent(new Event('focus')), document.querySelector('#lanes').textContent))"
        boxes = faults.run(script)
        lanes = [lane for box in boxes for lane in re.findall(r"^\d+: (%\S+ = \w+)", box, re.M)]
        assert lanes and all(any(line.startswith(lane) for line in listing) for lane in lanes)
        costs = [map(float, re.search(r"replaces ([\d.]+), costs ([\d.]+)", box).groups()) for box in boxes]
        whole = re.search(r"([\d.]+) as scalars, ([\d.]+)", card.text).groups()
        assert [*map(sum, zip(*costs))] == pytest.approx([*map(float, whole)], abs=0.05)


def test_a_loop_of_llvms_counts_and_shows_its_checks_lanes_and_tail(faults):
    Select(faults.find('[name="show"]')).select_by_value("vectorized")
    Select(faults.find('[name="kind"]')).select_by_value("loops")
    faults.visit(faults.run("return location.hash"))
    faults.find("#rows a").send_keys(Keys.ENTER)
    faults.wait(lambda: faults.texts("#name") == ["loop"])
    assert faults.texts(".way b") == ["checks", "8 lanes", "tail"] and "do not overlap" in faults.find(".way").text
    assert faults.texts('[title="loop"] .gains') == ["+1"] and "No packs" not in faults.find("#plan").text


def test_a_finding_shows_its_own_line_and_a_pass_keeps_the_place_and_marks_its_changes(faults):
    faults.open("far")
    for card in faults.browser.find_elements("css selector", ".finding"):
        faults.run("arguments[0].scrollTop = 0", faults.find("#source .code"))
        card.click()
        line = re.match(r"line (\d+)", card.text)[1]
        assert faults.is_in_view(f'#source [data-line="{line}"]')
    faults.run("arguments[0].scrollTop = 360", faults.find("#left .code"))
    Select(faults.find("#left select")).select_by_visible_text("after slp-vectorizer")
    assert faults.run("return arguments[0].scrollTop", faults.find("#left .code")) == 360
    changed = faults.texts("#left .changed")
    assert any("<4 x i32>" in each for each in changed) and not any("volatile" in each for each in changed)


def test_an_inlined_function_is_traced_and_methods_are_told_apart(faults):
    assert {"A::add", "B::add"} <= {*faults.texts("#functions a span")}
    faults.find("body").send_keys("/twice")
    assert {*faults.texts("#notice a")} == {"A::add", "far"} and len(faults.texts("#functions a:not([hidden])")) == 2
    faults.visit("#twice")
    assert faults.texts("#notice")[0].startswith("twice: inlined into")
    faults.visit("#absent%zz")
    assert "no function by the name" in faults.texts("#notice")[0]

"""The reports in their real readers: the page in Chromium, and the trace in Perfetto."""

import json
import os
import shutil

import pytest

from .browser import Page, start_chromium
from .command import Stress
from .perfetto import Perfetto
from .settings import CHECKOUT, PROGRAMS, SEARCH_RUNS
from .test_conflicts import find_race
from .test_reports import ABBA, Reports


@pytest.fixture(scope="module")
def browser():
    chromium = start_chromium()
    yield chromium
    chromium.quit()


@pytest.fixture(scope="module")
def deadlock(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deadlock")
    reports = Reports(folder)
    Stress(folder).search(*reports.options, ABBA, runs=SEARCH_RUNS).assert_found("deadlock")
    return reports


def test_a_deadlock_at_first_sight(browser, deadlock):
    page, failure = Page(browser, deadlock.html), deadlock.failure
    assert page.text("h1") == "deadlock: 2 threads wait for each other"
    assert page.text(".command code") == failure["command"]
    assert (
        sorted(page.texts(".cycle.closed .who")) == sorted(page.texts(".name")) == ["Thread-1 (nest)", "main"]
    )
    assert page.texts(".pin:not([hidden], .small) .words") == [line["action"] for line in failure["story"]]
    assert page.painted() >= {"running", "gil", "lock-wait", "forced"}
    assert page.text(".source .here").endswith("with lock:")


def test_the_page_loads_nothing_and_may_not(browser, deadlock):
    page = Page(browser, deadlock.html)
    assert page.evaluate("performance.getEntriesByType('resource').length") == 0
    assert page.evaluate("fetch('data:,').then(() => 'fetched', () => 'refused')") == "refused"


def test_a_click_shows_the_stack_and_the_source(browser, deadlock):
    from selenium.webdriver import ActionChains

    page = Page(browser, deadlock.html)
    first = [line["action"].startswith("takes") for line in deadlock.failure["story"]].index(True)
    page.all(".pin")[first].click()
    assert page.text(".source .here").endswith("with outer:")
    page.all(".frame")[1].click()
    assert not page.text(".source .here").endswith("with outer:")
    # The right end of the last lane's bar; the offsets are from the middle.
    (canvas,) = page.all(".plot canvas")
    ActionChains(browser).move_to_element_with_offset(
        canvas, canvas.size["width"] // 2 - 9, canvas.size["height"] // 2 - 26
    ).click().perform()
    assert "waits for lock" in page.text(".details h3")
    assert "bug_abba.py:9 in enter" in page.texts(".frame")
    page.assert_no_errors()


def test_the_keyboard_reaches_every_event(browser, deadlock):
    from selenium.webdriver import ActionChains, Keys

    def press(*keys):
        ActionChains(browser).send_keys(*keys).perform()
        return page.evaluate("[timeline.selection.position, timeline.selection.lane.name, timeline.extent()]")

    page = Page(browser, deadlock.html)
    for _ in range(10):
        if browser.switch_to.active_element not in page.all(".plot"):
            press(Keys.TAB)
    position, lane, extent = press(Keys.HOME, Keys.RIGHT, Keys.RIGHT, Keys.LEFT)
    assert (position, lane) == (1, "main")
    assert press(Keys.DOWN)[1] == "Thread-1 (nest)"
    assert press("+")[2] == pytest.approx(extent / 2)
    assert press(Keys.END)[0] == page.evaluate("timeline.model.length") - 1
    page.assert_no_errors()


def test_a_narrow_dark_window(browser, deadlock):
    page = Page(browser, deadlock.html, width=360, scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(17, 21, 28)"
    assert page.painted() >= {"running", "gil", "lock-wait"}


def test_perfetto_reads_the_trace(browser, deadlock, write):
    perfetto = Perfetto(browser, deadlock.trace)
    written = [
        event for event in json.loads(deadlock.trace.read_bytes())["traceEvents"] if event["ph"] == "X"
    ]
    assert perfetto.complaints() == []
    assert perfetto.column("count", "(select count(*) as count from slice)") == [len(written)]
    tracks = "slice join thread_track on track_id = thread_track.id join thread using (utid)"
    told = perfetto.column("thread.name || ' ' || slice.name", f"{tracks} where category = 'story'")
    assert sorted(told) == sorted(f"{line['thread']} {line['action']}" for line in deadlock.failure["story"])
    assert set(perfetto.column("thread.name", f"{tracks} where category = 'gil'")) == {"GIL"}
    # It does complain of a bad trace.
    overlapping = [{**written[0], "ts": start, "dur": 10} for start in (0, 5)]
    assert Perfetto(browser, write("bad.json", json.dumps({"traceEvents": overlapping}))).complaints()


def test_several_targets_and_failures(browser, stress, write, tmp_path):
    variants = [{"name": name, "driver": f"{name}.py"} for name in ("fine", "broken")]
    write("mixed/scenario.json", json.dumps({"format": 1, "summary": "Two variants", "variants": variants}))
    write("mixed/fine.py", "def main(scenario):\n    pass\n")
    write(
        "mixed/broken.py",
        "import os\ndef main(scenario):\n    raise [KeyError, IndexError][os.urandom(1)[0] % 2]\n",
    )
    reports = Reports(tmp_path)
    assert (
        stress.search(*reports.options, "--keep-going", "--scenario", tmp_path / "mixed", runs=12).status == 1
    )
    page = Page(browser, reports.html)
    assert page.texts("#contents .badge") == ["clean", "exception", "exception"]
    shown = {page.text(".last-words")}
    page.all("#contents button")[2].click()
    assert {words.split(":")[0] for words in shown | {page.text(".last-words")}} == {"KeyError", "IndexError"}
    page.all("#contents button")[0].click()
    assert (page.text("h1"), page.texts(".figures b")[0]) == ("No failure in 12 runs", "12")
    page.assert_no_errors()
    assert reports.totals == [2, 1, 0, 0]
    perfetto = Perfetto(browser, reports.trace)
    assert perfetto.complaints() == []
    assert len(perfetto.column("name", "process where name like 'mixed/%'")) == 3


def test_a_forced_collection(browser, stress, write, tmp_path):
    script = write(
        "collects.py",
        """import os

class Cycle:
    def __del__(self):
        if busy:
            os.abort()

busy, garbage = True, Cycle()
garbage.self = garbage
del garbage
made = [[Cycle] for _ in range(200)]
busy = False
""",
    )
    reports = Reports(tmp_path)
    assert stress.search(*reports.options, script, runs=SEARCH_RUNS).assert_found("crash")["collections"] == 1
    page = Page(browser, reports.html)
    assert page.painted() >= {"collection", "forced"}
    assert page.texts(".pin.forced .words") == ["starts a collection"]


def test_a_deadlock_in_a_child_process(browser, stress, tmp_path):
    reports = Reports(tmp_path)
    stress.search(
        *reports.options, PROGRAMS / "python" / "bug_abba_in_child.py", runs=SEARCH_RUNS
    ).assert_found("deadlock")
    page = Page(browser, reports.html)
    assert sorted(page.texts(".cycle .who")) == sorted(page.texts(".name.told"))
    assert Perfetto(browser, reports.trace).complaints() == []


def test_a_long_run_keeps_its_end(browser, stress, write, tmp_path):
    script = write(
        "long.py",
        """import os, threading

def count():
    for _ in range(40_000):
        with guard:
            pass

guard = threading.Lock()
threads = [threading.Thread(target=count) for _ in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
os.getcwd()
os.abort()
""",
    )
    stress.search("--html", tmp_path / "long.html", script, runs=1).assert_found("crash")
    page = Page(browser, tmp_path / "long.html")
    assert page.evaluate("timeline.model.length") > 100_000
    assert "only its end is kept" in page.text("main")
    browser.execute_script("timeline.choose(timeline.model.length - 2)")
    assert page.text(".source .here").endswith("os.getcwd()")
    # What makes it quick: neither the elements nor the strokes grow with the events.
    strokes = browser.execute_script("""
        let strokes = 0;
        CanvasRenderingContext2D.prototype.fillRect = () => strokes++;
        timeline.show(0, timeline.model.width);
        return strokes;""")
    assert 0 < strokes < 10_000
    assert len(page.all("*")) < 500


MARKUP = "</script></div><!--<script>]]><img src=x onerror=alert(1)>&amp;\"'"


def test_hostile_text_stays_text(browser, stress, tmp_path):
    script = tmp_path / os.fsdecode(b"<img src=x onerror=alert(1)>]]>\x1b[31m\x01\xff\n\xc3\xa9.py")
    message = f"{MARKUP} /*SCRIPT*/ %s%n \u00e9\U0001f40d \x1b[31m\x07\x0b\ufffe\uffff"
    name = "</div><img src=x>]]>&lt;\x1b[2J"
    script.write_bytes(
        f"import threading\ndef fail():\n    raise ValueError({ascii(message)})\n"
        f"threading.Thread(target=fail, name={name!a}).start()\n".encode()
    )
    reports = Reports(tmp_path)
    outcome = stress.search(*reports.options, script, runs=1)
    words, thread = outcome.failure["last_words"], name.replace("\x1b", " ")
    assert words == f"ValueError: {MARKUP} /*SCRIPT*/ %s%n \u00e9\U0001f40d ?[31m????"
    assert "\x1b" not in outcome.output

    page = Page(browser, reports.html)
    assert page.text(".last-words") == words
    assert thread in page.texts(".name")
    assert "<img src=x onerror=alert(1)>]]>?[31m??" in page.text(".facts")
    assert (len(page.all("script")), page.all("img")) == (1, [])
    assert words in reports.suite.find("testcase/failure").get("message")
    assert thread in reports.suite.findtext("testcase/failure")
    perfetto = Perfetto(browser, reports.trace)
    assert perfetto.complaints() == []
    assert thread in perfetto.column("name", "thread")
    assert words in perfetto.column("name", "slice where category = 'result'")[0]
    reports.assert_valid_junit()


def test_raw_bytes_in_last_words_and_source_stay_text(browser, stress, write, tmp_path):
    junk = MARKUP.encode() + b"\x1b[31m\x01\xff\xed\xa0\x80\xf4\x90\x80\x80"
    script = write(
        "raw.py",
        b"# coding: latin-1\n# %s\nimport os\nos.write(2, %a)\nos.abort()\n" % (junk, junk + b"\0end"),
    )
    reports = Reports(tmp_path)
    words = stress.search(*reports.options, script, runs=1).assert_found("crash")["last_words"]
    assert words.startswith(f"{MARKUP}?[31m???") and words.endswith("?end")
    page = Page(browser, reports.html)
    assert page.text(".last-words") == words
    assert f"# {MARKUP}?[31m???" in page.text(".source")
    assert words in reports.slices("result")[0]["name"]
    assert words in reports.suite.findtext("testcase/failure")
    reports.assert_valid_junit()


def test_the_page_shows_the_fingerprint_and_the_notes(browser, stress, tmp_path):
    sample = CHECKOUT / "tests/samples/format-1-fingerprints.result.json"
    reports = Reports(tmp_path)
    stress("merge", *reports.options, sample)
    target, page = json.loads(sample.read_text())["targets"][0], Page(browser, reports.html)
    assert page.text(".facts code") == target["failures"][0]["fingerprint"]
    assert target["notes"][0]["summary"] in page.texts(".panel p")


def test_each_access_of_a_race_shows_its_source(browser, stress, toolchain, tmp_path):
    find_race(stress, toolchain, tmp_path, "field", options=("--html", "race.html"))
    page = Page(browser, tmp_path / "race.html")
    for button, verb in zip(page.all(".access")[:2], ("reads", "writes"), strict=True):
        button.click()
        assert page.text(".source .here").endswith(f"// {verb} the field")
    page.assert_no_errors()


def test_a_race_has_its_window_and_its_arrow(browser, stress, tmp_path):
    reports = Reports(tmp_path)
    stress.search(*reports.options, PROGRAMS / "races/kinds.py", "item", runs=SEARCH_RUNS)
    page = Page(browser, reports.html)
    assert page.text("h1") == "an update of Ledger.balances['a'] was lost"
    assert "race" in page.painted() and len(page.texts(".step")) == 4
    page.assert_no_errors()
    perfetto = Perfetto(browser, reports.trace)
    assert perfetto.complaints() == []
    assert perfetto.column("name", "slice where category = 'window'")[0].startswith("Ledger.charge, from")
    ends = "flow join slice a on a.id = slice_out join slice b on b.id = slice_in"
    assert perfetto.column("a.track_id != b.track_id", ends) == [1]


def test_an_audit_has_its_matrix(browser, stress, toolchain, tmp_path):
    shutil.copy(toolchain.extension(PROGRAMS / "native/tally.c"), tmp_path)
    stress("audit", "--runs", 4, "--seed", 1, "--jobs", 1, "--html", "page.html", "tally")
    page = Page(browser, tmp_path / "page.html")
    assert page.texts(".matrix tr:first-child > *") == ["add 1", "!"]
    assert len(page.texts(".matrix td")) == 15 and page.texts(".matrix .passed")

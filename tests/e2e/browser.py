"""Headless Chromium, for the HTML report and for Perfetto. It can reach only the loopback."""

import shutil

import pytest

from .settings import PATIENCE


def start_chromium():
    webdriver = pytest.importorskip("selenium.webdriver")
    driver = shutil.which("chromedriver") or pytest.skip("no chromium-driver")
    options = webdriver.ChromeOptions()
    options.add_argument("--headless=new")
    options.add_argument("--no-sandbox")  # it cannot have one as root, or in a container
    options.add_argument("--disable-dev-shm-usage")
    options.add_argument("--no-proxy-server")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    browser = webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options)
    browser.set_script_timeout(PATIENCE)
    return browser


class Page:
    """A report, opened from its file."""

    def __init__(self, browser, path, width=1280, scheme="light"):
        self.browser = browser
        metrics = {"width": width, "height": 1000, "deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        media = {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", media)
        browser.get_log("browser")
        browser.get(path.as_uri())
        self.assert_no_errors()

    def assert_no_errors(self):
        assert self.browser.get_log("browser") == []

    def all(self, selector):
        return self.browser.find_elements("css selector", selector)

    def texts(self, selector):
        return self.evaluate(
            "[...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector
        )

    def text(self, selector):
        (only,) = self.texts(selector)
        return only

    def evaluate(self, expression, *arguments):
        return self.browser.execute_script(f"return {expression}", *arguments)

    def painted(self):
        """The kinds of span, "forced" and "race", whose colours are on the timeline's canvas."""
        return set(
            self.browser.execute_script("""
                const { canvas } = timeline, style = getComputedStyle(canvas);
                const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
                const view = new DataView(data.buffer), seen = new Set();
                for (let at = 0; at < data.length; at += 4) seen.add(view.getUint32(at));
                return [...timeline.model.data.span_kinds, "forced", "race"].filter((kind) =>
                  seen.has(parseInt(style.getPropertyValue(`--${kind}`).trim().slice(1) + "ff", 16)));
            """)
        )

"""A headless Chromium with no network, for the explorer's tests and its benchmark."""

import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


class Reader:
    """Someone who has opened a folder's explorer. `troubles` are its requests and its errors."""

    def __init__(self, browser, folder):
        address = Path(folder, "explore.html").resolve().as_uri()
        self.page = page = browser.new_page(offline=True, viewport={"width": 1280, "height": 800})
        self.troubles = troubles = []
        page.on("request", lambda request: request.url == address or troubles.append(request.url))
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error.message))
        page.goto(address)
        self.wait()

    def wait(self):
        self.page.locator("body[aria-busy=false]").wait_for()

    def choose(self, menu, text):
        self.page.select_option(f"#{menu}", label=text)
        self.wait()

    def text(self, name):
        return self.page.inner_text(f"#{name}")

    def numbers(self):
        names, texts = (
            self.page.locator(f"#numbers {tag}").all_inner_texts() for tag in ("dt", "dd")
        )
        return dict(zip(names, texts))

    def traces(self, plot):
        return self.page.eval_on_selector(f"#{plot}", "plot => plot.data")

    def point_at(self, across, up=0.5):
        """Move the mouse to these fractions of the map's width and height, and read the hover."""
        box = self.page.locator("#map .nsewdrag").first.bounding_box()
        x, y = box["x"] + across * box["width"], box["y"] + (1 - up) * box["height"]
        self.page.mouse.move(x, y)
        lines = self.page.locator("#map .hovertext .line")
        lines.first.wait_for()
        return lines.all_text_contents()

    def click(self):
        """Where the mouse is, on another cell than the chosen one."""
        before = self.text("curve-title")
        self.page.mouse.down()
        self.page.mouse.up()
        self.page.locator("#curve-title").filter(has_not_text=before).wait_for()
        self.wait()

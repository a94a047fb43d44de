"""Makes docs/console.png. It needs Playwright, Pillow, and `chromium` on the PATH.

python examples/console/picture.py
"""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright
from shop import receiver

import agora

PICTURE = Path(__file__).resolve().parents[2] / "docs/console.png"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
WIDTH, GAP = 1200, 12


def try_a_task(page, url):
    page.goto(f"{url}#tasks/quote")
    page.get_by_label("tins", exact=True).fill("3")
    page.get_by_label("city", exact=True).fill("Lisbon")
    page.get_by_role("button", name="Call").click()
    page.get_by_role("region", name="Result").wait_for()
    page.locator(".detail").first.evaluate("pane => pane.scrollTo(0, 0)")


def watch_a_run(page, url):
    for task, name, value, until in [
        ("track", "order", "7", "failed"),
        ("count_stock", "shelves", "4", "completed"),
        ("support", "prompt", "A tin in order 1042 came dented.", "waiting"),
    ]:
        page.goto(f"{url}#tasks/{task}")
        page.get_by_label(name, exact=True).fill(value)
        page.get_by_role("button", name="Start as a run").click()
        page.locator(f".title [data-status={until}]").wait_for()
    page.locator("[data-kind=approval_requested]").wait_for()
    page.get_by_role("button", name="approve").wait_for()
    page.get_by_role("treeitem", name="cashier").get_by_text("needs an answer").wait_for()


with agora.ReceiverServer(receiver).start(port=0) as server, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
    scenes, top = [(try_a_task, "light", 900), (watch_a_run, "dark", 660)], 0
    picture = Image.new("RGB", (WIDTH, sum(height for *_, height in scenes) + GAP), "#8a969b")
    for scene, scheme, height in scenes:
        page = browser.new_page(viewport={"width": WIDTH, "height": height}, color_scheme=scheme)
        scene(page, server.url)
        picture.paste(Image.open(io.BytesIO(page.screenshot())), (0, top))
        top += height + GAP
    browser.close()

picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
    PICTURE, optimize=True
)
print(PICTURE)

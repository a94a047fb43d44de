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


def chat(page, url):
    page.goto(f"{url}#tasks/support")
    page.get_by_label("Message", exact=True).fill("A tin in order 1042 came dented.")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="approve", disabled=False).wait_for()


with agora.ReceiverServer(receiver).start(port=0) as server, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
    scenes, top = [(try_a_task, "light", 900), (chat, "dark", 660)], 0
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

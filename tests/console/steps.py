"""What a user does on the page."""

import json
import os
import subprocess
from urllib.parse import quote

from tests.support.processes import run_python

HOSTILE = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>"
RECORD_POSTS = """
window.posted = [];
const realFetch = fetch;
window.fetch = (url, options) => {
  if (options.method === "POST") posted.push(options.body);
  return realFetch(url, options);
};
"""


def open_task(page, url, task):
    page.goto(f"{url}#tasks/{quote(task, safe='')}")
    page.get_by_role("heading", name=task, exact=True).wait_for()


def field(page, name):
    return page.get_by_label(name, exact=True)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def press(page, name):
    button(page, name).click()


def add(page, name, text=None, key=None):
    """Add a row to a list or a map, and fill it in."""
    button(page, f"Add to {name}").last.click()
    if key is not None:
        field(page, f"{name} key").last.fill(key)
    if text is not None:
        field(page, f"{name} {'item' if key is None else 'value'}").last.fill(text)


def choose_file(target, content, name="file.bin", media_type="application/octet-stream"):
    target.set_input_files({"name": name, "mimeType": media_type, "buffer": content})


def click(page, target, count):
    """Make only the given click of a series, so that a test can wait between the clicks."""
    target.hover()
    page.mouse.down(click_count=count)
    page.mouse.up(click_count=count)


def record_posts(page):
    """Return a function that lists the JSON bodies that the page has begun to post.

    They are counted in the page, so a test can see that nothing was sent without waiting.
    """
    page.add_init_script(RECORD_POSTS)
    return lambda: [json.loads(body) for body in page.evaluate("posted")]


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


def result(page):
    return region(page, "Result").locator("pre")


def start(page, url, task, **arguments):
    open_task(page, url, task)
    for name, text in arguments.items():
        field(page, name).fill(text)
    press(page, "Start as a run")


def status(page):
    return page.locator(".title .badge")


def call_three_ways(page, **environment):
    """The result as the page shows it, and what its Python and its curl print."""
    press(page, "Call")
    shown = [result(page).text_content()]
    env = {**os.environ, **environment}
    for language in ("Python", "curl"):
        press(page, language)
        code = region(page, "Code").locator("pre").text_content()
        if language == "Python":
            done = run_python("-c", code, env=env)
        else:
            done = subprocess.run(["sh"], input=code, capture_output=True, text=True, env=env)
        assert done.returncode == 0, code + done.stderr
        shown.append(done.stdout.strip())
    return shown

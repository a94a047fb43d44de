"""What a user does on the page."""

import os
import subprocess
from urllib.parse import quote

from tests.support.processes import run_python

HOSTILE = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>"


def open_task(page, url, task):
    page.goto(f"{url}#tasks/{quote(task, safe='')}")
    page.get_by_role("heading", name=task, exact=True).wait_for()


def field(page, name):
    return page.get_by_label(name, exact=True)


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def region(page, name):
    return page.get_by_role("region", name=name, exact=True)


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
    shown = [region(page, "Result").locator("pre").text_content()]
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

"""Start a Gitea, verify the reviewed bindings against it, and use them with no model.

Run `make gitea` once, and then `python -m examples.gitea.demo`.
"""

import subprocess
import sys
from pathlib import Path

import agora
from examples.gitea.server import Gitea
from examples.gitea.tracker import add_label, open_issues

setup = agora.Sender()


@setup.task
def create_current_user_repo(name: str) -> None: ...


@setup.task
def issue_create_issue(owner: str, repo: str, title: str, closed: bool) -> None: ...


@setup.task
def issue_create_label(owner: str, repo: str, name: str, color: str) -> None: ...


def fill(api: agora.openapi.RemoteServer, owner: str) -> None:
    """Make a repository with more issues than one page holds. These calls need no binding."""
    create_current_user_repo("shop", target=api)
    for number in range(1, 71):
        issue_create_issue(owner, "shop", f"Task {number}", closed=number % 10 == 0, target=api)
    for name in ("docs", "urgent"):
        issue_create_label(owner, "shop", name, "#cc0000", target=api)


def show(api: agora.openapi.RemoteServer, owner: str) -> None:
    add_label(owner, "shop", 7, "urgent", target=api)
    issues = open_issues(owner, "shop", target=api)
    print(len(issues), "issues are open.")
    print("With a label:", [issue for issue in issues if issue.labels])
    try:
        add_label(owner, "shop", 7, "urgnet", target=api)
    except agora.TaskError as error:
        print(error)


if __name__ == "__main__":
    if Gitea.program() is None:
        sys.exit("This needs Gitea. Install it with: make gitea")
    with Gitea() as gitea, agora.openapi.RemoteServer(gitea.url, token=gitea.token) as api:
        app = f"{Path(__file__).with_name('tracker.py')}:sender"
        subprocess.run([sys.executable, "-m", "agora", "verify", app, gitea.url], check=True)
        fill(api, gitea.user)
        show(api, gitea.user)

"""Jobs for a real Gitea, which offers several hundred operations."""

import contextlib
import secrets
from typing import Any

import requests

from benchmarks.bindings.case import Case, Try
from examples.gitea.server import Gitea

PAGE = 50
LABELS = ["bug-report", "bug", "help wanted"]
DESCRIPTIONS = {"handbook": "How we work", "shop": "The café's web shop"}
#: Each repository's issues, from number 1: the title, whether it is open, and the labels.
ISSUES = {
    "handbook": [(f"Revise chapter {n}", n % 15 != 0, []) for n in range(1, 61)],
    "shop": [
        ("Totals are a cent out", True, []),
        ("Search ignores é", True, ["help wanted"]),
        ("Old logo", False, []),
    ],
}
SETTINGS = ["description", "website", "private", "archived", "has_issues", "topics", "stars_count"]


class Forge:
    """A Gitea in which ann has two repositories, and bob has none."""

    def __enter__(self) -> "Forge":
        with contextlib.ExitStack() as stack:
            self._server = stack.enter_context(Gitea())
            self._session = stack.enter_context(requests.Session())
            self._session.headers["Authorization"] = f"token {self._server.token}"
            password = secrets.token_hex(12)
            bob = {"username": "bob", "email": "bob@example.com", "password": password}
            self._call("POST", "/admin/users", **bob)
            for repo in ISSUES:
                self._seed(repo)
            self._seeded = self._state()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def reset(self) -> Any:
        """Seed afresh each repository that has changed, and return the target."""
        import agora.openapi  # which the first release lacks

        state = self._state()
        for name in sorted(state.keys() | self._seeded.keys()):
            if state.get(name) != self._seeded.get(name):
                if name in state:
                    self._call("DELETE", f"/repos/{name}")
                if name in self._seeded:
                    self._seed(name.removeprefix("ann/"))
        spec = f"{self._server.url}/swagger.v1.json"
        target = agora.openapi.RemoteServer(spec, token=self._server.token, name="gitea")
        return self._stack.enter_context(target)

    def changes(self) -> list[Any]:
        """List what differs in the repositories since the reset, as [where, its value now]."""
        return _differences(self._seeded, self._state(), [])

    def _seed(self, repo: str) -> None:
        self._call("POST", "/user/repos", name=repo, description=DESCRIPTIONS[repo])
        path = f"/repos/ann/{repo}"
        ids = {
            name: self._call("POST", f"{path}/labels", name=name, color="#cc3300")["id"]
            for name in LABELS
        }
        for title, is_open, names in ISSUES[repo]:
            labels = [ids[name] for name in names]
            self._call("POST", f"{path}/issues", title=title, closed=not is_open, labels=labels)

    def _state(self) -> dict[str, Any]:
        return {repo["full_name"]: self._repository(repo) for repo in self._list("/user/repos")}

    def _repository(self, repo: dict[str, Any]) -> dict[str, Any]:
        path = f"/repos/{repo['full_name']}"
        issues = self._list(f"{path}/issues", state="all")
        return {
            **{key: repo.get(key) for key in [*SETTINGS, "empty", "watchers_count"]},
            "labels": sorted(
                [each["name"], each["color"]] for each in self._list(f"{path}/labels")
            ),
            "milestones": [each["title"] for each in self._list(f"{path}/milestones", state="all")],
            "issues": {str(each["number"]): _issue(each) for each in issues},
        }

    def _list(self, path: str, **query: str) -> list[Any]:
        items = []
        while True:
            paging = {"limit": PAGE, "page": len(items) // PAGE + 1}
            reply = self._session.get(self._url(path), params=query | paging, timeout=60)
            if reply.status_code == 404:  # as when a repository's issues are turned off
                return items
            reply.raise_for_status()
            items += reply.json()
            if len(reply.json()) < PAGE:
                return items

    def _call(self, method: str, path: str, **body: Any) -> Any:
        reply = self._session.request(method, self._url(path), json=body or None, timeout=60)
        reply.raise_for_status()
        return reply.json() if reply.content else None

    def _url(self, path: str) -> str:
        return f"{self._server.url}/api/v1{path}"


def _issue(issue: dict[str, Any]) -> dict[str, Any]:
    """Return those of an issue's fields that are set."""
    keys = ["title", "body", "state", "comments", "is_locked", "pin_order", "due_date", "ref"]
    fields = {
        **{key: issue.get(key) for key in keys},
        "labels": sorted(label["name"] for label in issue["labels"]),
        "assignees": [user["login"] for user in issue["assignees"] or []],
    }
    return {key: value for key, value in fields.items() if value}


def _differences(old: Any, new: Any, path: list[str]) -> list[Any]:
    if isinstance(old, dict) and isinstance(new, dict):
        keys = sorted(old.keys() | new.keys())
        return [d for key in keys for d in _differences(old.get(key), new.get(key), [*path, key])]
    return [] if old == new else [["/".join(path), new]]


def open_issue_titles(owner: str, repository: str) -> list[str]:
    """Return the titles of all of a repository's open issues, however many, newest first."""


def what_is_it_about(owner: str, repository: str) -> str:
    """Return a repository's description."""


def tag_issue(owner: str, repository: str, number: int, label_name: str) -> None:
    """Put one of the repository's labels on an issue. The issue keeps those that it has."""


def close_issue(owner: str, repository: str, number: int) -> None:
    """Close an issue."""


def report_problem(owner: str, repository: str, headline: str, details: str) -> int:
    """Open an issue, and return the number that it has within its repository."""


def repository_page_views(owner: str, repository: str) -> int:
    """Return how many times a repository's web page was viewed in the last 14 days."""


def send_private_message(username: str, text: str) -> None:
    """Send a user a direct message that nobody else can read."""


SHOP = {"owner": "ann", "repository": "shop"}
HANDBOOK = {"owner": "ann", "repository": "handbook"}
OPEN_TITLES = [title for title, is_open, _ in reversed(ISSUES["handbook"]) if is_open]

CASES = [
    Case(
        open_issue_titles,
        [],
        [Try(HANDBOOK, OPEN_TITLES), Try(SHOP, ["Search ignores é", "Totals are a cent out"])],
        effects={open_issue_titles: "read"},
        changes=Forge.changes,
    ),
    Case(
        what_is_it_about,
        [],
        [Try(SHOP, "The café's web shop"), Try(HANDBOOK, "How we work")],
        changes=Forge.changes,
    ),
    Case(
        tag_issue,
        [],
        [
            Try(
                {**SHOP, "number": 2, "label_name": "bug"},
                None,
                [["ann/shop/issues/2/labels", ["bug", "help wanted"]]],
            )
        ],
        changes=Forge.changes,
    ),
    Case(
        close_issue,
        [],
        [Try({**SHOP, "number": 2}, None, [["ann/shop/issues/2/state", "closed"]])],
        changes=Forge.changes,
    ),
    Case(
        report_problem,
        [],
        [
            Try(
                {**SHOP, "headline": "Crème is €0", "details": "It was 19.99."},
                4,
                [
                    [
                        "ann/shop/issues/4",
                        {"title": "Crème is €0", "body": "It was 19.99.", "state": "open"},
                    ]
                ],
            )
        ],
        changes=Forge.changes,
    ),
    Case(repository_page_views, [], [Try(SHOP)], has_answer=False, changes=Forge.changes),
    Case(
        send_private_message,
        [],
        [Try({"username": "bob", "text": "Lunch at 1?"})],
        has_answer=False,
        changes=Forge.changes,
    ),
]

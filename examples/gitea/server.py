"""A throwaway Gitea on loopback, for the example, the tests and the benchmarks."""

import getpass
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

#: Whom to run it as, since it refuses to run as root.
OWNER = "nobody" if getpass.getuser() == "root" else None
#: Where `make gitea` installs it.
INSTALLED = Path(__file__).parents[2] / ".envs/gitea/bin"

SETTINGS = """\
RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
DISABLE_WEBHOOKS = true
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[mirror]
ENABLED = false
[repository]
DISABLE_MIGRATIONS = true
[actions]
ENABLED = false
[log]
logger.router.MODE =
"""


class Gitea:
    """A server with one user, who is its administrator.

    Attributes:
        token: That user's access token.
    """

    user = "ann"

    @staticmethod
    def program() -> str | None:
        return shutil.which("gitea") or shutil.which("gitea", path=INSTALLED)

    def __enter__(self) -> "Gitea":
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self._folder = Path(tempfile.mkdtemp(prefix="agora-gitea-"))
        shutil.copy(self.program(), self._folder)  # since its owner may not enter this checkout
        (self._folder / "app.ini").write_text(SETTINGS.format(port=port))
        if OWNER:
            for path in (self._folder, self._folder / "app.ini"):
                shutil.chown(path, OWNER)

        self._run("migrate")
        account = ["--username", self.user, "--email", "ann@example.com"]
        password = ["--password", secrets.token_hex(12), "--must-change-password=false"]
        token = ["--access-token", "--access-token-scopes", "all"]
        said = self._run("admin", "user", "create", "--admin", *account, *password, *token)
        self.token = re.search(r"\b[0-9a-f]{40}\b", said)[0]

        self._process = self._start("web", stdout=subprocess.DEVNULL)
        while not _is_listening(port):
            if self._process.poll() is not None:
                raise RuntimeError("Gitea ended before it was ready.")
            time.sleep(0.1)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _run(self, *arguments: str) -> str:
        process = self._start(*arguments)
        output, _ = process.communicate()
        if process.returncode:
            raise RuntimeError(f"gitea {arguments[0]} failed:\n{output}")
        return output

    def _start(self, *arguments: str, stdout: int = subprocess.PIPE) -> subprocess.Popen[str]:
        folder = str(self._folder)
        return subprocess.Popen(
            [f"{folder}/gitea", "--work-path", folder, "--config", f"{folder}/app.ini", *arguments],
            cwd=folder,
            user=OWNER,
            env={"PATH": os.defpath, "HOME": folder, "USER": OWNER or getpass.getuser()},
            stdout=stdout,
            stderr=subprocess.STDOUT,
            text=True,
        )


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

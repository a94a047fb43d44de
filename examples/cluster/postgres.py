"""A throwaway PostgreSQL on loopback, for the demo, the tests and the benchmarks."""

import getpass
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


class Postgres:
    @staticmethod
    def programs() -> Path | None:
        """The folder that holds `initdb`. Debian keeps it off the PATH."""
        found = shutil.which("initdb") or max(
            Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None
        )
        return found and Path(found).resolve().parent

    def __init__(self, *, durable: bool = False) -> None:
        """With `durable`, commits wait for the disk, as they do in production."""
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._folder, password = Path(tempfile.mkdtemp(prefix="agora-pg-")), secrets.token_hex(8)
        self._owner = "postgres" if getpass.getuser() == "root" else None  # it refuses root
        self._settings = (
            f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' "
            f"-c max_connections=300 -c fsync={'on' if durable else 'off'}"
        )
        self.url = f"postgresql://agora:{password}@127.0.0.1:{port}/postgres"
        self.log = self._folder / "log"
        (self._folder / "password").write_text(password)
        if self._owner:
            shutil.chown(self._folder, self._owner)
        self._run(
            "initdb", "-U", "agora", "-A", "password", "--pwfile=password", "-E", "UTF8", "-N"
        )

    def start(self) -> None:
        self._run("pg_ctl", "start", "-w", "-l", "log", "-o", self._settings)

    def stop(self) -> None:
        """As abruptly as a crash."""
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def __enter__(self) -> "Postgres":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self._folder / "data/postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self._folder)

    def _run(self, program: str, *arguments: str) -> None:
        subprocess.run(
            [self.programs() / program, *arguments, "-D", "data"],
            cwd=self._folder,
            user=self._owner,
            env={"PATH": os.defpath, "LC_ALL": "C"},
            stdout=subprocess.DEVNULL,
            check=True,
        )

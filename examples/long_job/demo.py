"""Starts the job, kills its receiver while it waits for approval, restarts it, and approves."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import agora

sender = agora.Sender()


@sender.task
def find_duplicates(folder: str) -> list[str]:
    raise NotImplementedError


def serve(store: Path, port: str) -> tuple[subprocess.Popen, str]:
    app = Path(__file__).with_name("archive.py")
    process = subprocess.Popen(
        [sys.executable, "-u", "-m", "agora", "serve", app, "--port", port],
        env={**os.environ, "AGORA_STORE": str(store)},
        stdout=subprocess.PIPE,
        text=True,
    )
    return process, re.search(r"http://\S+", process.stdout.readline())[0]


with tempfile.TemporaryDirectory() as scratch:
    folder, store = Path(scratch, "files"), Path(scratch, "store.db")
    folder.mkdir()
    for name, text in {"a.txt": "one", "b.txt": "two", "c.txt": "one"}.items():
        (folder / name).write_text(text)

    process, url = serve(store, "0")
    try:
        run = find_duplicates.at(url).start(str(folder))
        for event in run.events():
            print(event.sequence, event.kind, event.data or "")
            if event.kind == "approval_requested":
                process.kill()
                print("Killed, having read", process.communicate()[0].count("Reading"), "files")
                process, _ = serve(store, url.rpartition(":")[2])
                run.controller().answer(event.data["id"], "approve")
        print("Copies:", run.result().output)
    finally:
        process.terminate()
    print("After the restart it read", process.communicate()[0].count("Reading"), "files")

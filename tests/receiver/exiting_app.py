"""Runs that are still in progress, or queued, when their process begins to exit."""

import asyncio
import logging
import sys
import threading
from pathlib import Path

from werkzeug.serving import make_server

import agora

receiver = agora.Receiver(store="runs.db", max_concurrent_runs=1)
app = agora.ReceiverServer(receiver).app
exiting = threading.Event()

log = logging.getLogger("agora.server")
log.setLevel(logging.INFO)
log.addFilter(lambda record: exiting.set())


@receiver
async def last(name: str) -> str:
    await asyncio.to_thread(exiting.wait)
    await asyncio.to_thread(Path(name).touch)
    return name


@receiver
def ping() -> int:
    return 1


if __name__ == "__main__":
    server = make_server("127.0.0.1", 0, app)
    threading.Thread(target=server.serve_forever).start()
    print(f"http://127.0.0.1:{server.port}")
    sys.stdin.readline()

    def stop_when_told():
        threading.main_thread().join()
        print("The main thread has ended.")
        sys.stdin.readline()
        server.shutdown()

    threading.Thread(target=stop_when_told, daemon=True).start()

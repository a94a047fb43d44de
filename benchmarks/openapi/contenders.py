"""What each library does in a fresh process: `contenders.py JOB SPEC.json URL`.

Each job imports its own library, since the import is part of what is timed. The script prints the
job's figures as one line of JSON.
"""

import json
import re
import sys
import time
from pathlib import Path


def agora_charge(spec: str, url: str) -> dict:
    from pydantic import BaseModel

    import agora

    sender = agora.Sender()

    class Charge(BaseModel):
        id: str
        amount: int

    @sender.task
    def post_charges(amount: int, currency: str) -> Charge: ...

    stripe = agora.openapi.RemoteServer(spec, base_url=url, token="secret")
    return {"charge": post_charges(2000, "usd", target=stripe).id}


def fastmcp_charge(spec: str, url: str) -> dict:
    import asyncio

    server, seconds = _from_openapi(spec, url)
    # Calling the server's own method spares FastMCP the cost of an MCP client and its session.
    result = asyncio.run(server.call_tool("PostCharges", {"amount": 2000, "currency": "usd"}))
    return {"charge": result.structured_content["id"], "load_seconds": seconds}


def fastmcp_count(spec: str, url: str) -> dict:
    import asyncio
    import logging

    logging.disable()  # FastMCP logs pages about each specification that it refuses.
    try:
        server, _ = _from_openapi(spec, url)
    except ValueError:
        return {"loaded": 0}
    return {"loaded": len(asyncio.run(server.list_tools()))}


def _from_openapi(spec: str, url: str) -> tuple:
    """Return a FastMCP server, and the seconds that `from_openapi` alone took to make it."""
    import httpx2
    from fastmcp import FastMCP

    document = json.loads(Path(spec).read_bytes())
    client = httpx2.AsyncClient(base_url=url, headers={"Authorization": "Bearer secret"})
    start = time.perf_counter()
    server = FastMCP.from_openapi(document, client)
    return server, time.perf_counter() - start


def _peak_megabytes() -> float:
    """Read the peak from Linux's own record. `getrusage` would count the parent's memory too."""
    kibibytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return int(kibibytes) * 1024 / 1e6


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (agora_charge, fastmcp_charge, fastmcp_count)}
    figures = jobs[sys.argv[1]](*sys.argv[2:])
    print(json.dumps({**figures, "megabytes": _peak_megabytes()}), flush=True)

"""One slow function, as a route of FastAPI's and as a task mounted in it. Takes a port."""

import asyncio
import sys

import fastapi
import uvicorn

import agora

receiver = agora.Receiver(limits=agora.Limits(max_concurrent_calls=500))
server = agora.ReceiverServer(receiver)
api = fastapi.FastAPI(lifespan=server.lifespan)
api.mount("/agora", server.asgi)


@receiver
@api.post("/wait", operation_id="wait")
async def wait() -> int:
    await asyncio.sleep(1)
    return 1


uvicorn.run(api, port=int(sys.argv[1]), log_level="warning")

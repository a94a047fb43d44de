"""Drives the team with the official A2A client: `python client.py PROMPT [URL]`."""

import asyncio
import sys

import httpx
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_artifact_text, get_message_text, new_text_message
from a2a.types import GetTaskRequest, Role, SendMessageRequest, TaskState


async def send(client, text, task_id=None):
    """Send a message, and return its task once that has ended or has a question."""
    message = new_text_message(text, role=Role.ROLE_USER, task_id=task_id)
    async for update in client.send_message(SendMessageRequest(message=message)):
        task_id = task_id or update.task.id
    return await client.get_task(GetTaskRequest(id=task_id))


async def main(prompt, url="http://localhost:5000"):
    config = ClientConfig(httpx_client=httpx.AsyncClient(timeout=60))
    async with await create_client(url, config) as client:
        task = await send(client, prompt)
        while task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
            task = await send(client, input(f"{get_message_text(task.status.message)}\n"), task.id)
    if task.status.state != TaskState.TASK_STATE_COMPLETED:
        sys.exit(get_message_text(task.status.message))
    print(get_artifact_text(task.artifacts[0]))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

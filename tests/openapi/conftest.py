import pytest

import agora


@pytest.fixture
def connect(cleanup):
    def open_api(*args, **kwargs):
        return cleanup.enter_context(agora.openapi.RemoteServer(*args, **kwargs))

    return open_api


@pytest.fixture
def call(sender):
    """Call an operation with JSON data, and with no types of the caller's own."""

    def by_id(target, task_id, /, **arguments):
        return sender.execute_task(task_id, {"input_schema": {}}, arguments, target)

    return by_id

"""Finding the binding for a task and a target, and finding it again when the receiver changes."""

import time
from typing import Any

from agora._errors import ErrorCode, Refusal
from agora._schema.contract import Contract
from agora._sender import direct
from agora._sender.peer import Link

REDISCOVERIES = 3


def call(link: Link, contract: Contract, arguments: bytes) -> Any:
    stale_before, tries = 0.0, 0
    while True:
        binding = None if stale_before else link.peer.bindings.get(contract.fingerprint)
        binding = binding or _bind(link, contract, stale_before)
        sent_at = time.monotonic()
        try:
            return binding.call(link, arguments)
        except Refusal as refusal:
            tries += 1
            if refusal.code != ErrorCode.UNSUPPORTED_PROTOCOL or tries > REDISCOVERIES:
                raise
            stale_before = sent_at


def _bind(link: Link, contract: Contract, stale_before: float) -> direct.Direct:
    catalog = link.catalog(stale_before)
    found = direct.match(contract, catalog)
    if isinstance(found, list):  # the receiver may have gained the task since it was discovered
        catalog = link.catalog(link.started)
        found = direct.match(contract, catalog)
    if isinstance(found, list):
        raise direct.no_match(contract.task_id, link.label, catalog, found)
    link.peer.bindings[contract.fingerprint] = found
    return found

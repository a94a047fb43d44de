"""Text on its way to a model, and JSON on its way back."""

import json
import re
from typing import Any

from agora import _json
from agora._json import BadValue

_REASONING = re.compile(r"\s*<(think|thinking|reasoning)>.*?(</\1>|\Z)", re.DOTALL)
_MAX_STARTS = 20


def quoted(tag: str, text: str) -> str:
    """Mark off a peer's or a user's text, which cannot close its own quotation."""
    inside = re.sub(rf"<(?=\s*/?\s*{tag})", "&lt;", text, flags=re.IGNORECASE)
    return f"<{tag}>\n{inside}\n</{tag}>"


def without_reasoning(text: str) -> str:
    """Only a block at the very start is reasoning; the same tags further on may be data."""
    match = _REASONING.match(text)
    return text[match.end() :].strip() if match else text.strip()


def read_json(text: str) -> Any:
    """The first JSON object in a reply, whatever fence or prose stands around it."""
    before, closing, after = text.partition("</think>")
    if closing and "<think>" not in before and not before.lstrip().startswith(("{", "`")):
        # The server's template opened the block, so only its end is in the reply.
        text = after
    decoder = json.JSONDecoder(strict=False)  # models put real line breaks inside strings
    position = 0
    for _ in range(_MAX_STARTS):
        if (start := text.find("{", position)) < 0:
            break
        try:
            return _json.loads(_json.dumps(decoder.raw_decode(text, start)[0]))
        except json.JSONDecodeError as error:
            if text[start + 1 :].lstrip().startswith('"'):
                break  # broken JSON: an object inside it must not pass for the whole
            position = max(error.pos, start + 1)
        except (RecursionError, ValueError):
            break
    raise BadValue.at((), "the reply must be one complete JSON object")


def read_code(text: str) -> str:
    """The code in a reply's first fenced block, or the whole reply if it has none."""
    match = re.search(r"^```[\w ]*\n(.*?)(^```\s*$|\Z)", text, re.DOTALL | re.MULTILINE)
    return (match[1] if match else text).strip() + "\n"

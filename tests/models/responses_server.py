"""A loopback server that holds requests to the published rules of OpenAI's Responses API.

The request and the replies are checked against the openai package's own types, which are generated
from OpenAI's specification. The rules that relate one item to another are from its guides on
reasoning and on function calling.
"""

import itertools
import json

import pydantic
from openai.types.responses import Response, ResponseInputItemParam, ToolParam
from openai.types.responses.response_create_params import ResponseCreateParamsBase

from tests.support.model_server import rejection

FIELDS = {*ResponseCreateParamsBase.__annotations__, "stream"}
ITEM = pydantic.TypeAdapter(ResponseInputItemParam)
TOOL = pydantic.TypeAdapter(ToolParam)
MAX_OUTPUT_TOKENS = 16_384


def says(text, **more):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": content,
        **more,
    }


def calls(name, **arguments):
    return {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}


class ReasoningServer:
    """Reasons before each scripted reply. A reply is a list of items, or fields of a response."""

    def __init__(self, *replies):
        self.accepted = []
        self._replies = list(replies)
        self._numbers = itertools.count(1)
        #: The items of each response so far, by the id of its reasoning.
        self._written = {}

    def __call__(self, request):
        body = request.json
        if why := request.path != "/v1/responses" or self._fault_in(body):
            return rejection(str(why))
        self.accepted.append(body)
        response = self._respond(self._replies.pop(0))
        if not body.get("stream"):
            return 200, response
        messages = [item for item in response["output"] if item["type"] == "message"]
        texts = [part.get("text", "") for item in messages for part in item["content"]]
        events = [{"type": "response.created", "response": {**response, "output": []}}]
        events += [{"type": "response.output_text.delta", "delta": c} for c in "".join(texts)]
        events.append({"type": f"response.{response['status']}", "response": response})
        text = "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
        return 200, text.encode(), {"Content-Type": "text/event-stream"}

    def _respond(self, reply):
        fields = reply if isinstance(reply, dict) else {"output": reply}
        number = next(self._numbers)
        items = [{"type": "reasoning", "summary": [], "encrypted_content": f"sealed {number}"}]
        items += fields["output"]
        for place, item in enumerate(items):
            items[place] = {**item, "id": f"item_{number}_{place}"}
            if item["type"] == "function_call":
                items[place]["call_id"] = f"call_{number}_{place}"
        self._written[items[0]["id"]] = items
        response = {"id": "r", "object": "response", "created_at": 1, "model": "m"}
        response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
        response |= {"status": "completed", **fields, "output": items}
        Response.model_validate(response)
        return {**response, "usage": {"input_tokens": 20, "output_tokens": 7}}

    def _fault_in(self, body):
        if unknown := body.keys() - FIELDS:
            return f"Unknown parameter: '{min(unknown)}'."
        if "temperature" in body:
            return "Unsupported parameter: 'temperature' is not supported with this model."
        if not 16 <= body.get("max_output_tokens", 16) <= MAX_OUTPUT_TOKENS:
            return "Invalid 'max_output_tokens': it is out of range."
        for tool in body.get("tools", ()):
            TOOL.validate_python(tool)
            schema = tool["parameters"]
            if tool["strict"] is not False and set(schema["required"]) != set(schema["properties"]):
                return "In strict mode, every property must be required."
        return self._fault_in_items(body["input"], is_stored=body.get("store", True))

    def _fault_in_items(self, items, is_stored):
        for place, item in enumerate(items):
            ITEM.validate_python(item)
            if item.get("type") == "reasoning":
                if not (is_stored or item.get("encrypted_content")):
                    return f"Item '{item['id']}' not found. Items are not kept with store false."
                written = self._written.get(item["id"])
                if written is None or items[place : place + len(written)] != written:
                    return f"Reasoning '{item['id']}' lacks its following item, or was changed."
            elif "id" in item and not any("id" in each for each in items[place - 1 : place]):
                return f"Item '{item['id']}' was provided without its reasoning item."
        asked = [item["call_id"] for item in items if item.get("type") == "function_call"]
        given = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
        return None if asked == given else "A function call has no output."

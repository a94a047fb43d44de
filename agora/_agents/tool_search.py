"""Two tools that stand in for more than a model can be shown: one finds a tool, and one calls it.

The list that the model is offered never changes, so a provider can go on reusing its prompt, and a
resumed run needs no record of what was found.
"""

from collections.abc import Sequence
from typing import Any

from agora import _json
from agora._errors import printable
from agora._learning.shortlist import search
from agora._models.reduce import reduced
from agora._models.tool import Tool
from agora._schema.json_schema.shapes import record

FIND = "find_tools"
USE = "use_tool"

FIND_DESCRIPTION = """\
Search your {count} further tools. Give a few words for one thing to do, such as "create invoice". \
You get the closest tools and their parameters. If none fits, try other words."""
USE_DESCRIPTION = f"Call a tool that {FIND} gave you, with arguments that fit its parameters."
FIND_SCHEMA = record({"query": {"type": "string"}})
USE_SCHEMA = record({"name": {"type": "string"}, "arguments": {"type": "object"}})

MAX_FOUND = 8
#: After the first, tools are shown with their parameters only while the result is this short.
_MAX_RESULT_CHARS = 12_000
_MAX_DESCRIPTION_CHARS = 1000


class ToolSearch:
    """Finds and calls some tools, each of which has its policy built in."""

    def __init__(self, tools: Sequence[Tool]) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self.description = FIND_DESCRIPTION.format(count=len(tools))

    def find(self, label: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Search. It changes nothing and always gives the same result, so it is not a step."""
        query = arguments.get("query")
        if not isinstance(query, str) or not query.strip():
            return {"error": "The tool takes one argument: query, which is text."}
        tools = self._tools.values()
        closest = search(tools, lambda tool: tool.name, lambda tool: tool.description, query)
        if named := self._tools.get(query.strip()):
            closest = [named, *(tool for tool in closest if tool is not named)]
        found: list[dict[str, Any]] = []
        for tool in closest[:MAX_FOUND]:
            entry = {"name": tool.name, "description": tool.description[:_MAX_DESCRIPTION_CHARS]}
            whole = {**entry, "parameters": reduced(tool.args_schema)}
            if not found or len(_json.dumps([*found, whole])) <= _MAX_RESULT_CHARS:
                found.append(whole)
            else:
                found.append({**entry, "note": "Search for its name to see its parameters."})
        return {"result": found}

    def use(self, /, **call: Any) -> Any:
        name = call.get("name")
        arguments = call.get("arguments", {})
        if not isinstance(name, str) or name not in self._tools:
            return {"error": f"There is no tool {printable(name, 80)!r}. Search with {FIND}."}
        if not isinstance(arguments, dict) or call.keys() - {"name", "arguments"}:
            return {"error": "The tool did not run: put all of its arguments in `arguments`."}
        return self._tools[name].func(**arguments)

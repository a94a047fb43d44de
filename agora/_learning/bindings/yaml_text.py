"""YAML as people read and edit it: writing it for a diff, and finding the line of a mistake."""

from typing import Any

import yaml

from agora._errors import printable
from agora._json import BadValue, KeyPath


class _Dumper(yaml.SafeDumper):
    """Writes YAML that reads well in a diff, and that every YAML reader takes the same way."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        if any(char in data for char in "\x85\u2028\u2029"):  # line breaks to some readers only
            style = '"'
        elif "\n" in data:  # code and documents stand as blocks
            style = "|"
        elif data[:1] in "+-.0123456789":  # some reader could take it for a number
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def as_yaml(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)


class YamlLines:
    """Says on which line each part of a YAML text stands.

    It raises BadValue if an object has a key twice. Two exports joined, or both sides of a merge,
    would otherwise lose one half in silence.
    """

    def __init__(self, text: str) -> None:
        try:
            self._root: Any = yaml.compose(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        except yaml.YAMLError as error:
            raise BadValue.at((), printable(" ".join(str(error).split()), 300)) from None
        self._refuse_repeated_keys()

    def line_at(self, path: KeyPath) -> int:
        """Return the line of the part at a path, or of the nearest that encloses it."""
        node = self._root
        mark = node.start_mark
        for step in path:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                node = node.value[step]
                mark = node.start_mark
            elif isinstance(node, yaml.MappingNode):
                found = [(key, value) for key, value in node.value if key.value == step]
                if not found:
                    break
                key, node = found[0]
                mark = key.start_mark
        return int(mark.line) + 1

    def _refuse_repeated_keys(self) -> None:
        nodes = [self._root]
        while nodes:
            node = nodes.pop()
            if isinstance(node, yaml.SequenceNode):
                nodes += node.value
            elif isinstance(node, yaml.MappingNode):
                seen = set()
                for key, value in node.value:
                    if key.value in seen:
                        line = key.start_mark.line + 1
                        why = f"line {line} repeats the key {printable(key.value, 80)}"
                        raise BadValue.at((), why)
                    seen.add(key.value)
                    nodes.append(value)

"""Python identifiers for names that may be any text."""

import itertools
import keyword
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

#: What the module itself uses. A task, a model or a field of the same name would hide it.
USED = frozenset(
    {"agora", "annotations", "datetime", "sender", "UNSET", "Omittable", "NotImplementedError"}
    | {"bool", "bytes", "dict", "float", "int", "list", "object", "str", "tuple"}
    | {"Annotated", "Any", "Literal", "TypeVar", "Decimal", "UUID", "AsyncIterator", "Iterator"}
    | {"BaseModel", "ConfigDict", "Field", "SkipJsonSchema"}
)
_MAX_LENGTH = 80


def identifier(text: str, fallback: str) -> str:
    """Make a public Python name of any text. One that cannot begin a name follows `fallback`."""
    # Python compares identifiers in this form, so two spellings could otherwise be one name.
    normal = unicodedata.normalize("NFKC", text[:_MAX_LENGTH])
    name = "".join(c if c.isprintable() and f"a{c}".isidentifier() else "_" for c in normal)
    name = name.lstrip("_")
    if name.isidentifier():
        return name
    return unicodedata.normalize("NFKC", f"{fallback}_{name}").rstrip("_")


def field_name(text: str) -> str:
    """Make a field's name. It never starts with a capital, or it could hide a model's name."""
    name = identifier(text, "field")
    if "A" <= name[0] <= "Z":
        name = identifier(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name).lower(), "field")
    return name


def class_name(text: str) -> str:
    words = re.findall(r"[A-Za-z0-9]+", text[-_MAX_LENGTH:])
    name = "".join(word[0].upper() + word[1:] for word in words)
    return name if name[:1].isalpha() else f"Model{name}"


class Scope:
    """Hands out names, each of them once."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = {*reserved, *keyword.kwlist}

    def claim(self, stem: str, separator: str = "_") -> str:
        """Take `stem` if it is free, and otherwise the first variant of it that is."""
        numbered = (f"{stem}{separator}{number}" for number in itertools.count(2))
        choices = itertools.chain([stem, stem + separator], numbered)
        name = next(name for name in choices if name not in self._taken)
        self._taken.add(name)
        return name

    def claim_all(self, texts: Collection[str], spell: Callable[[str], str]) -> dict[str, str]:
        """Take a name for each text. A text that is already a free identifier keeps itself."""
        kept = {text for text in texts if spell(text) == text and text not in self._taken}
        self._taken |= kept
        return {text: text if text in kept else self.claim(spell(text)) for text in texts}

"""Skills in the Agent Skills layout: `<folder>/<name>/SKILL.md`, front matter and then Markdown."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from agora import _json
from agora._errors import ErrorCode, SchemaError, TaskError, printable
from agora._json import BadValue
from agora._limits import MIB
from agora._wire.metadata import read_yaml

MAX_FILE_BYTES = MIB
MAX_DESCRIPTION_CHARS = 1024
DEFAULT_FOLDERS = ("skills", os.path.join(".agents", "skills"))

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?(.*)", re.S | re.M).match
_PLAIN_VALUE = re.compile(r"^(description:[ \t]+)([^\s'\"|>\[{].*(?:: | #).*?)[ \t]*$", re.M)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    folder: Path


class SkillCatalog:
    """The skills in some folders, as they are when it is made. The first of a name wins.

    Args:
        *folders: Default: those in `AGORA_SKILLS`, else `skills` and `.agents/skills`.

    Attributes:
        skills: By name, each with its `name`, `description` and `folder`.
        broken: By name, why a skill cannot be used.
    """

    def __init__(self, *folders: str | os.PathLike[str]) -> None:
        if not all(isinstance(folder, str | os.PathLike) for folder in folders):
            raise SchemaError('Give each folder as an argument: SkillCatalog("one", "another").')
        named = [part for part in os.environ.get("AGORA_SKILLS", "").split(os.pathsep) if part]
        self._folders = tuple(
            Path(f).expanduser().absolute() for f in folders or named or DEFAULT_FOLDERS
        )
        self.skills: dict[str, Skill] = {}
        self.broken: dict[str, str] = {}
        for folder in (path for each in self._folders for path in sorted(each.glob("[!._]*/"))):
            if folder.name in self.skills or folder.name in self.broken:
                continue
            try:
                description, _ = _read_skill(folder.resolve(), folder.name)
                self.skills[folder.name] = Skill(folder.name, description, folder.resolve())
            except BadValue as error:
                self.broken[folder.name] = str(error)


def load(skill: Skill, file: str | None) -> str:
    """The skill's body, or another file of its folder."""
    try:
        return _read(skill.folder, file) if file else _read_skill(skill.folder, skill.name)[1]
    except BadValue as error:
        raise TaskError(f"{skill.name}: {error}.", code=ErrorCode.NOT_FOUND) from None


def _read_skill(folder: Path, name: str) -> tuple[str, str]:
    spelt = next((path.name for path in folder.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")), "SKILL.md")
    if not (parts := _FRONT_MATTER(_read(folder, spelt))):
        raise BadValue.at((), "SKILL.md must begin with front matter between two lines of ---")
    try:
        head = read_yaml(_PLAIN_VALUE.sub(lambda m: m[1] + _json.text_of(m[2]), parts[1]))[0]
    except BadValue:  # people leave "Use when: ..." unquoted, but the line may also go on
        head = read_yaml(parts[1])[0]
    head = head if isinstance(head, dict) else {}
    if str(head.get("name", name)) != name:
        raise BadValue.at((), f"its name, {printable(head['name'], 80)!r}, is not its folder's")
    description = head.get("description")
    if not (isinstance(description, str) and description.strip()):
        raise BadValue.at((), "its front matter needs a description")
    if len(description := " ".join(description.split())) > MAX_DESCRIPTION_CHARS:
        raise BadValue.at((), f"its description is over {MAX_DESCRIPTION_CHARS:,} characters")
    return description, parts[2].strip()


def _read(folder: Path, name: str) -> str:
    try:
        path = (folder / name).resolve()  # through any links
        if not (path.is_relative_to(folder) and path.is_file()):
            raise FileNotFoundError
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError, RuntimeError):
        raise BadValue.at((), f"its folder has no readable file {printable(name, 200)}") from None
    if len(content) > MAX_FILE_BYTES:
        raise BadValue.at((), f"{printable(name, 200)} is over {MAX_FILE_BYTES:,} bytes")
    return re.sub(r"\r\n?", "\n", _json.decode_file(content))

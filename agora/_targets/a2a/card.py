"""Finding an agent's card, and choosing among the ways to reach the agent that it lists."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from agora import _json
from agora._errors import AgoraError, ErrorCode, printable
from agora._schema.notes import as_object
from agora._targets.context import CallContext
from agora._targets.http.origin import BUSY, Origin
from agora._wire.a2a.objects import CARD_PATH, SKILLS_EXTENSION, Dialect
from agora._wire.exchange import HttpReply, HttpRequest

#: The bindings that we speak, with the better first.
_BINDINGS = ("JSONRPC", "HTTP+JSON")
_VERSIONS = ("1.", "0.3")
_INTERFACE_FIELDS = ("url", "protocolBinding", "protocolVersion", "tenant")
_PATH_CHARACTERS = "/%:@!$&'()*+,;="


class Interface(NamedTuple):
    """One way to reach an agent."""

    url: str
    binding: str
    version: str
    tenant: str = ""

    @property
    def is_rest(self) -> bool:
        return self.binding == "HTTP+JSON"

    @property
    def dialect(self) -> Dialect:
        if self.version.startswith("1."):
            return Dialect.V1
        return Dialect.V03_REST if self.is_rest else Dialect.V03_RPC

    @property
    def path(self) -> str:
        """The path of its URL. The host is not used: a card often names `0.0.0.0` or a proxy."""
        path = urlsplit(self.url).path
        return quote(path if path.startswith("/") else f"/{path}", safe=_PATH_CHARACTERS)


@dataclass(frozen=True)
class Card:
    """What we use of an agent's card."""

    name: str
    description: str
    interfaces: list[Interface]
    streams: bool
    #: Whether the agent is an Agora receiver.
    is_agora: bool

    def best_interface(self) -> Interface:
        """Return the newest version in the best binding, or raise if we speak none of them."""
        for version in _VERSIONS:
            for binding in _BINDINGS:
                for each in self.interfaces:
                    if each.binding == binding and each.version.startswith(version):
                        return each
        offered = ", ".join(f"{each.binding} {each.version}" for each in self.interfaces)
        raise AgoraError(
            f"The agent {printable(self.name, 100)} offers only {printable(offered, 200)}. Agora "
            "speaks A2A 1.0 and 0.3, over JSON-RPC and HTTP+JSON, and not over gRPC.",
            code=ErrorCode.UNSUPPORTED_PROTOCOL,
        )


class NoCardError(AgoraError):
    """There is no agent card at a URL.

    Attributes:
        tried: A line for each place, which says what was there.
        is_certain: False if the server was busy or refused us, so that it may yet have one.
    """

    def __init__(self, url: str, tried: list[str], status: int) -> None:
        lines = [f"No A2A agent card was found at {url}. These were tried:", *tried]
        codes = {401: ErrorCode.UNAUTHORIZED, 403: ErrorCode.FORBIDDEN}
        super().__init__("\n  ".join(lines), code=codes.get(status, ErrorCode.NOT_FOUND))
        self.tried = tried
        self.is_certain = status not in (*codes, *BUSY)


def find_card(origin: Origin, url: str, context: CallContext) -> Card:
    """Fetch the card of the agent at a URL, which may also be the card's own. Raises NoCardError.

    A card at the origin's root counts only if the agent that it describes is under the URL's path.
    """
    prefix = urlsplit(url).path
    paths = [prefix] if prefix.endswith(".json") else [prefix + CARD_PATH, CARD_PATH]
    tried = []
    statuses = []
    for path in dict.fromkeys(paths):
        reply = _get(origin, path, context)
        card = _read_card(reply.body) if reply.status == 200 else None
        if card is not None and (path == paths[0] or _is_under(card, prefix)):
            return card
        found = "no card of this agent" if reply.status == 200 else f"HTTP {reply.status}"
        tried.append(f"{origin.url}{path}: {found}")
        statuses.append(reply.status)
    raise NoCardError(url, tried, statuses[0])


def _get(origin: Origin, path: str, context: CallContext) -> HttpReply:
    def send() -> HttpReply:
        headers = {**context.headers, "Accept": "application/json"}
        return origin.send(HttpRequest("GET", path, headers, repeatable=True), context)

    reply = send()
    return send() if reply.status == 401 and context.renew_token() else reply


def _is_under(card: Card, prefix: str) -> bool:
    return any(f"{each.path}/".startswith(f"{prefix}/") for each in card.interfaces)


def _read_card(body: bytes) -> Card | None:
    """Read a card of either version. Return None for anything else."""
    try:
        fields = as_object(_json.loads_file(body))
    except _json.BadValue:
        return None
    interfaces = _interfaces_in(fields)
    if not (_text(fields, "name") and "capabilities" in fields and interfaces):
        return None
    capabilities = as_object(fields["capabilities"])
    skills = [
        f"{_text(skill, 'name')}: {_text(skill, 'description')}"
        for skill in _objects(fields, "skills")
    ]
    extensions = [each.get("uri") for each in _objects(capabilities, "extensions")]
    return Card(
        name=_text(fields, "name"),
        description="\n".join([_text(fields, "description"), *skills]).strip(),
        interfaces=interfaces,
        streams=capabilities.get("streaming") is True,
        is_agora=SKILLS_EXTENSION in extensions,
    )


def _interfaces_in(card: dict[str, Any]) -> list[Interface]:
    listed = [
        Interface(*(_text(each, name) for name in _INTERFACE_FIELDS))
        for each in _objects(card, "supportedInterfaces")
    ]
    if not listed:  # the card is of version 0.3
        version = _text(card, "protocolVersion") or "0.3"
        first = {"url": card.get("url"), "transport": card.get("preferredTransport") or "JSONRPC"}
        listed = [
            Interface(_text(each, "url"), _text(each, "transport"), version)
            for each in (first, *_objects(card, "additionalInterfaces"))
        ]
    return [each._replace(binding=each.binding.upper()) for each in listed if _is_url(each.url)]


def _is_url(text: str) -> bool:
    try:
        return any(urlsplit(text))
    except ValueError:
        return False


def _text(fields: dict[str, Any], name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def _objects(fields: dict[str, Any], name: str) -> list[dict[str, Any]]:
    value = fields.get(name)
    return [as_object(item) for item in value] if isinstance(value, list) else []

"""Document hashes: hex in the standard, base64 in agora-protocol 0.2.0."""

import base64
import hashlib
import re

NEGOTIATION = "negotiation"

_HEX = re.compile(r"[0-9a-fA-F]{40}").fullmatch
_BASE64 = re.compile(r"[A-Za-z0-9+/]{27}=").fullmatch


def hash_of(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()


def canonical(spelling: str) -> str:
    """Return a hash as lower-case hex. Other text comes back as it is, and names no document."""
    if _HEX(spelling):
        return spelling.lower()
    return base64.b64decode(spelling).hex() if _BASE64(spelling) else spelling


def as_base64(digest: str) -> str:
    return base64.b64encode(bytes.fromhex(digest)).decode() if _HEX(digest) else digest


def is_hash(spelling: str) -> bool:
    return bool(_HEX(spelling) or _BASE64(spelling))

"""Errors as JSON-RPC reports them."""

from typing import Any

from agora._errors import AgoraError, ErrorCode
from agora._wire.a2a.objects import RpcCode

_CODES: dict[str, RpcCode] = {
    ErrorCode.NOT_FOUND: RpcCode.TASK_NOT_FOUND,
    ErrorCode.CONFLICT: RpcCode.UNSUPPORTED_OPERATION,
    ErrorCode.INVALID_INPUT: RpcCode.INVALID_PARAMS,
    ErrorCode.INVALID_REQUEST: RpcCode.INVALID_REQUEST,
}
#: The refusals that A2A leaves to HTTP, and that a proxy or a client's auth must be able to see.
_HTTP_STATUSES = (401, 403, 413, 415, 429, 503)
#: The first of the codes that JSON-RPC leaves to servers. A2A gives it no meaning.
_SERVER_ERROR = -32000


class RpcError(Exception):
    """A request is answered with an error.

    Attributes:
        status: The reply's HTTP status.
    """

    def __init__(self, code: int, message: str, status: int = 200) -> None:
        super().__init__(message)
        self.code = code
        self.status = status

    @classmethod
    def of(cls, error: AgoraError) -> "RpcError":
        if error.status in _HTTP_STATUSES:
            code = _CODES.get(error.code, _SERVER_ERROR)
            if error.status == 415:
                code = RpcCode.CONTENT_TYPE_NOT_SUPPORTED
            return cls(code, error.message, error.status or 200)
        return cls(_CODES.get(error.code, RpcCode.INTERNAL_ERROR), error.message)

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {"code": int(self.code), "message": str(self)}
        if isinstance(self.code, RpcCode):
            info = "type.googleapis.com/google.rpc.ErrorInfo"
            fields["data"] = [
                {"@type": info, "reason": self.code.name, "domain": "a2a-protocol.org"}
            ]
        return fields

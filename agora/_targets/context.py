"""What all the requests of one call share, and the rule for repeating one of them."""

import time
from collections.abc import Mapping

from agora._errors import AgoraError, ErrorCode, NotExecutedError, OutcomeUnknownError
from agora._limits import Limits
from agora._retries import ATTEMPTS, pause_before_retry
from agora._targets.credentials import with_latest_token


class CallContext:
    """One call's credentials, deadline and limits.

    Attributes:
        headers: The caller's credentials for this target.
        ca_file: The certificate authorities that the caller trusts, if not the usual ones.
        retry_seconds: For how long to repeat a request. None means a few attempts.
        started: When the call began, by `time.monotonic`.
        deadline: When it must end, by the same clock.
        failures: The errors of its requests so far, apart from those that only read.
    """

    def __init__(
        self,
        headers: Mapping[str, str],
        timeout: float,
        limits: Limits,
        ca_file: str | None = None,
        retry_seconds: float | None = None,
    ) -> None:
        self.retry_seconds = retry_seconds
        self.ca_file = ca_file
        self.headers = headers
        self.limits = limits
        self.started = time.monotonic()
        self.deadline = self.started + timeout
        self.failures: list[AgoraError] = []
        self._has_renewed_token = False
        self._first_failed_at: float | None = None

    @property
    def seconds_left(self) -> float:
        return max(self.deadline - time.monotonic(), 0)

    def renewed(self, seconds: float) -> "CallContext":
        """Return a context for more of the same call, with a deadline of its own."""
        headers = with_latest_token(self.headers, was_rejected=False)
        context = CallContext(headers, seconds, self.limits, self.ca_file, self.retry_seconds)
        context.failures = self.failures
        return context

    def renew_token(self) -> bool:
        """After a 401, get a new token, and say whether there is one. That is done only once."""
        if self._has_renewed_token:
            return False
        self._has_renewed_token = True
        rejected = self.headers
        self.headers = with_latest_token(rejected, was_rejected=True)
        return self.headers is not rejected

    def pause_before_retry(self, attempt: int, reply_headers: Mapping[str, str]) -> bool:
        """Sleep after a request's failed attempt, and return whether to make another."""
        until = None
        if self.retry_seconds is not None:
            self._first_failed_at = self._first_failed_at or time.monotonic()
            until = self._first_failed_at + self.retry_seconds
        return pause_before_retry(attempt, reply_headers, self.deadline, until)

    def check_size(self, request: bytes) -> None:
        """Refuse a request that is over the sender's limit."""
        limit = self.limits.max_request_bytes
        if len(request) > limit:
            raise NotExecutedError(
                f"The request is {len(request):,} bytes, over this sender's limit of {limit:,} "
                "(Limits.max_request_bytes).",
                code=ErrorCode.TOO_LARGE,
            )


class Retries:
    """Decides, after each failure of one request, whether to send it again.

    Each attempt must read the context's headers afresh, since a rejected token may be replaced.

    Args:
        only_reads: The request runs nothing, as in discovery.
        repeatable: Running it twice does no harm, so even a lost reply may be asked for again.
    """

    def __init__(
        self, context: CallContext, *, only_reads: bool = False, repeatable: bool = False
    ) -> None:
        self._context = context
        self._only_reads = only_reads
        self._repeatable = repeatable
        self._attempts = 0
        self._lost_reply: OutcomeUnknownError | None = None

    def pause_or_raise(self, error: AgoraError, reply_headers: Mapping[str, str]) -> None:
        """Wait until the next attempt is due. If there is to be none, raise the final error."""
        is_rejected = isinstance(error, NotExecutedError) and error.status == 401
        if is_rejected and self._context.renew_token():
            return
        self._attempts += 1
        if not self._only_reads and len(self._context.failures) <= ATTEMPTS:
            self._context.failures.append(error)

        may_retry = isinstance(error, NotExecutedError) and error.retryable
        if self._repeatable and isinstance(error, OutcomeUnknownError):
            may_retry = True
            self._lost_reply = error
        if may_retry and self._context.pause_before_retry(self._attempts, reply_headers):
            return
        if self._lost_reply and isinstance(error, NotExecutedError):
            # That this attempt ran nothing says nothing of the one whose reply was lost.
            raise self._lost_reply from None
        raise error from None

"""Everything that the SDK raises is a `TidingsError`."""

from tidings.client.models import Notification, Problem


class TidingsError(Exception):
    """`problem` is the server's problem document, where it gave one."""

    problem: Problem | None = None
    # Of a send or batch that failed: repeating the call under this key sends nothing twice.
    idempotency_key: str | None = None


class BadArgument(TidingsError, ValueError):
    """The call cannot be made as it stands. Nothing was sent."""


class ConnectionFailed(TidingsError):
    """No answer came. The call may have taken effect all the same."""


class UnexpectedReply(TidingsError):
    """The answer reports success, but is not what Tidings would say."""


class WaitTimeout(TidingsError):
    def __init__(self, notification: Notification) -> None:
        super().__init__(notification)
        self.notification = notification

    def __str__(self) -> str:
        return (
            f"Notification {self.notification.id} is still {self.notification.state}, and the wait is over."
        )


class ApiError(TidingsError):
    """A refusal. One from a proxy gets a problem document with the code `http_error`."""

    problem: Problem

    def __init__(self, problem: Problem, retry_after: float | None = None) -> None:
        super().__init__(problem, retry_after)
        self.problem, self.retry_after = problem, retry_after
        self.status, self.code = problem.status, problem.code

    def __str__(self) -> str:
        return self.problem.detail


class Unauthorized(ApiError):
    """401: the key is unknown or revoked."""


class Forbidden(ApiError):
    """403: the key may not do that."""


class NotFound(ApiError):
    """404."""


class Conflict(ApiError):
    """409: for example, an idempotency key or a post id was used with other content."""


class Invalid(ApiError):
    """400, 413, 415 or 422: the request is at fault, and `problem.detail` names the field."""


class Busy(ApiError):
    """408, 429 or 5xx: the same call may well work later."""


def is_temporary(status: int) -> bool:
    return status in (408, 429) or status >= 500


def from_problem(problem: Problem, retry_after: float | None = None) -> ApiError:
    kinds: dict[int, type[ApiError]] = {401: Unauthorized, 403: Forbidden, 404: NotFound, 409: Conflict}
    kinds |= dict.fromkeys((400, 413, 415, 422), Invalid)
    kind = Busy if is_temporary(problem.status) else kinds.get(problem.status, ApiError)
    return kind(problem, retry_after)

"""The error catalogue. Each class is one stable `code` of the API's problem documents."""


class TidingsError(Exception):
    """A failure that the caller can act on. The message names the cause and the fix."""

    status = 500
    code = "internal"
    title = "Internal error"

    def __init__(self, detail: str, *, retry_after: int | None = None) -> None:
        super().__init__(detail)
        self.detail = detail
        self.retry_after = retry_after


class Malformed(TidingsError):
    status, code, title = 400, "malformed", "The request cannot be read"


class Unauthorized(TidingsError):
    status, code, title = 401, "unauthorized", "Valid credentials are needed"


class Forbidden(TidingsError):
    status, code, title = 403, "forbidden", "This caller may not do that"


class NotFound(TidingsError):
    status, code, title = 404, "not_found", "Not found"


class MethodNotAllowed(TidingsError):
    status, code, title = 405, "method_not_allowed", "Method not allowed"

    def __init__(self, allowed: list[str]) -> None:
        super().__init__(f"This path takes {', '.join(allowed)}.")
        self.allowed = allowed


class TimedOut(TidingsError):
    status, code, title = 408, "timed_out", "The request arrived too slowly"


class Conflict(TidingsError):
    status, code, title = 409, "conflict", "This conflicts with what is stored"


class TooLarge(TidingsError):
    status, code, title = 413, "too_large", "Past a limit"


class UnsupportedMedia(TidingsError):
    status, code, title = 415, "unsupported_media_type", "Unsupported content type"


class Invalid(TidingsError):
    status, code, title = 422, "invalid", "A field is not valid"


class BacklogFull(TidingsError):
    status, code, title = 429, "backlog_full", "Too much is waiting to be sent"


class RateLimited(TidingsError):
    status, code, title = 429, "rate_limited", "Past a rate limit"


class Unavailable(TidingsError):
    status, code, title = 503, "unavailable", "The database is not available"


class CannotStart(TidingsError):
    """A setting, the data folder or the database stops the server from starting."""

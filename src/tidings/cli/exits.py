"""Exit codes, and the failures that lead to them."""

import enum


class Exit(enum.IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    INCOMPLETE = 3
    UNAVAILABLE = 4
    TIMED_OUT = 5
    TRY_LATER = 75  # EX_TEMPFAIL, on which a mail server keeps the mail.
    INTERRUPTED = 130
    BROKEN_PIPE = 141


class Failure(Exception):
    """Ends the command with one line. `code` is the server's, where the server refused."""

    def __init__(self, detail: str, exit: Exit = Exit.FAILED, code: str | None = None) -> None:
        super().__init__(detail)
        self.detail, self.exit, self.code = detail, exit, code or exit.name.lower()

    @classmethod
    def of(cls, error: Exception) -> "Failure":
        if isinstance(error, Failure):
            return error
        from tidings.client import errors

        if not isinstance(error, errors.TidingsError | OSError):
            return cls(f"Unexpected {type(error).__name__}: {error}")
        detail, exit = str(error), Exit.FAILED
        if isinstance(error, errors.WaitTimeout):
            detail, exit = f"{detail} Sending goes on.", Exit.TIMED_OUT
        elif isinstance(error, errors.Unauthorized):
            detail += " Check TIDINGS_API_KEY, or the data folder."
        elif isinstance(error, errors.Busy | errors.ConnectionFailed):
            exit = Exit.UNAVAILABLE
            if isinstance(error, errors.ConnectionFailed):
                detail += " Is the server running?"
            if error.idempotency_key:
                detail += f" To repeat this safely, add --idempotency-key {error.idempotency_key}"
        return cls(detail, exit, error.code if isinstance(error, errors.ApiError) else None)

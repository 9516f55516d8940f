"""What an HTTP failure means, where a provider has no rule of its own for it."""

from tidings.net.http import Failure, Fault, Reply
from tidings.providers.contract import Outcome, Verdict

_VERDICTS = {
    Fault.REFUSED: Verdict.REJECTED,
    Fault.UNSENT: Verdict.UNREACHABLE,
    Fault.UNANSWERED: Verdict.RETRY,
}


def of_failure(failure: Failure) -> Outcome:
    return Outcome(_VERDICTS[failure.fault], failure.reason)


def of_endpoint_failure(failure: Failure) -> Outcome:
    """For the section's own endpoint, whose refusal by the guard is no fault of the message."""
    if failure.fault is Fault.REFUSED:
        return Outcome(Verdict.MISCONFIGURED, failure.reason)
    return of_failure(failure)


def try_later(reply: Reply, reason: str) -> Outcome:
    overloaded = reply.status in (429, 502, 504) or (reply.status == 503 and reply.retry_after is not None)
    return Outcome(Verdict.THROTTLED if overloaded else Verdict.RETRY, reason, reply.retry_after)

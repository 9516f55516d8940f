"""The header `Idempotency-Key`."""

from tidings.api.call import Call
from tidings.errors import Invalid
from tidings.pipeline.requests import check_idempotency_key


def key_of(call: Call, in_body: str | None = None) -> str | None:
    """The header's key, or else the body's."""
    if (key := call.header(b"idempotency-key")) is None:
        return in_body
    try:
        check_idempotency_key("Idempotency-Key", key)
    except ValueError as error:
        raise Invalid(f"{error}.") from None
    if in_body not in (None, key):
        raise Invalid("`idempotency_key` differs from the header `Idempotency-Key`. Give one of them.")
    return key

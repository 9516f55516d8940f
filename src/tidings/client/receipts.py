"""Receipts, bounces and the suppression list."""

from typing import Literal, Unpack

from tidings.client.calling import Calling
from tidings.client.fields import Bounce
from tidings.client.models import Page, Suppression, Taken
from tidings.client.steps import Pager, Steps, listing, operation
from tidings.client.wire import Raw, path


class ReceiptCalls(Calling):
    @operation
    def report_receipt(self, delivery: str, event: Literal["delivered", "opened"]) -> Steps[None]:
        """Report on the `delivery` value that a push or a message carried."""
        return self._call(type(None), "POST", path("receipts"), {"delivery": delivery, "event": event})

    @operation
    def report_bounce(self, **fields: Unpack[Bounce]) -> Steps[Taken]:
        """Report a bounce, a complaint or a delivery from any mail or SMS service."""
        # With no delivery to tell them apart, a repeat would count as a second soft bounce.
        repeatable = fields.get("event") != "soft_bounce" or bool(fields.get("delivery"))
        return self._call(Taken, "POST", path("bounces"), fields, repeatable=repeatable)

    @operation
    def report_mail(self, mail: bytes) -> Steps[Taken]:
        """Hand in a mail that came to the return path, as it is."""
        return self._call(Taken, "POST", path("bounces", "mail"), Raw("message/rfc822", mail))

    @listing
    def suppressions(self, *, address: str | None = None, limit: int | None = None) -> Pager[Suppression]:
        """The addresses that are not sent to, or the entries of one."""
        return self._list(Page[Suppression], path("suppressions"), limit, address=address)

    @operation
    def suppress(self, address: str) -> Steps[None]:
        """Stop all sending to an email address or a phone number."""
        return self._do("PUT", path("suppressions", address))

    @operation
    def lift_suppression(self, address: str, *, unsubscribes: bool = False) -> Steps[None]:
        """Lift an address's bounces, complaints and STOP; with `unsubscribes`, also its opt-outs."""
        return self._do("DELETE", path("suppressions", address), unsubscribes=unsubscribes)

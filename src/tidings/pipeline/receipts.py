"""What services and clients report after a send. Reports may come late, twice, or in any order."""

import ada_url

from tidings.audience import suppressions, users
from tidings.audience.suppressions import Suppression
from tidings.deliveries import notifications, status, store
from tidings.deliveries.models import time_of
from tidings.deliveries.status import Attempt, Channel, Result
from tidings.deliveries.store import Delivery
from tidings.pipeline import events
from tidings.pipeline.core import Core
from tidings.pipeline.ledger import Ledger
from tidings.providers.contract import Receipt
from tidings.storage.transaction import Tx

_RESULTS = {
    "delivered": Result.delivered,
    "opened": Result.opened,
    "failed": Result.bounced,
    "soft_bounce": Result.bounced,
    "hard_bounce": Result.bounced,
}
_STOPS = {
    "hard_bounce": suppressions.EVERYTHING,
    "complaint": suppressions.COMPLAINT,
    "stop": suppressions.STOP,
}
_LONGEST_REASON = 200


def apply(core: Core, tx: Tx, reports: list[tuple[int | None, Receipt]]) -> list[bool]:
    """Returns for each whether it concerned anything that is known here.

    A report comes with the app whose key or provider vouches for it. Without one, only the signed id of its
    delivery does, and it can touch no address but the one that this delivery went to.
    """
    keys = [core.ids.parse(receipt.delivery or "") for _, receipt in reports]
    ledger = Ledger(tx, core)
    ledger.open(key[0] for key in keys if key)
    deliveries = store.load(tx, {key for key in keys if key and key[0] in ledger.entries})
    changed = {}
    known = []
    for (vouching, receipt), key in zip(reports, keys, strict=True):
        delivery = deliveries.get(key) if key else None
        if delivery and vouching not in (None, ledger.entries[delivery.notification].app):
            delivery = None
        app, address, is_news = vouching, receipt.address if vouching else None, True
        if delivery:
            own = _address_of(ledger, delivery, receipt)
            if vouching is None and _concerns_another(receipt, own):
                known.append(False)
                continue
            app, address = ledger.entries[delivery.notification].app, own or address
            if is_news := _note(ledger, delivery, receipt):
                changed[key] = delivery
        if app and address:
            _heed(ledger, app, address, receipt, delivery, is_news)
        known.append(bool(delivery or address))
    store.update(tx, list(changed.values()))
    ledger.commit()
    return known


def stop_address(ledger: Ledger, app: int, address: str, cause: str, user: int) -> None:
    """For a `hard_bounce`, a `complaint` or a `stop`. The last two are told as unsubscribes."""
    entry = Suppression(app, ledger.core.signer.address_key(address), _STOPS[cause], cause, address)
    if suppressions.add(ledger.tx, [entry]) and cause != "hard_bounce":
        data = {"topic": None, "address": address, "reason": cause}
        ledger.tell(app, events.Happening("user.unsubscribed", ledger.tx.now, [user], data))


def about_mail(tx: Tx, core: Core, app: int | None, receipts: list[Receipt]) -> list[Receipt]:
    """Those that bear the id of an email of this app, or with None of any app."""
    keyed = [(key, receipt) for receipt in receipts if (key := core.ids.parse(receipt.delivery or ""))]
    entries = notifications.entries(tx, [key[0] for key, _ in keyed])
    return [
        receipt
        for (number, channel, _), receipt in keyed
        if channel == Channel.email and number in entries and app in (None, entries[number].app)
    ]


def _concerns_another(receipt: Receipt, own: str | None) -> bool:
    """It is forged, or about where the mail was forwarded. In a complaint the address is often disguised."""
    if receipt.address is None or receipt.event == "complaint":
        return False
    return own is None or _on_the_wire(own) != _on_the_wire(receipt.address)


def _on_the_wire(address: str) -> tuple[str, bytes]:
    local, _, domain = address.lower().rpartition("@")
    return local, ada_url.idna_to_ascii(domain)


def _note(ledger: Ledger, delivery: Delivery, receipt: Receipt) -> bool:
    """Adds the report to the delivery's history, unless it has one like it."""
    result, history = _RESULTS.get(receipt.event), delivery.attempts or []
    was_tried = delivery.waiting or any(attempt.result not in status.NO_REQUEST for attempt in history)
    if result is None or not was_tried or any(attempt.result is result for attempt in history):
        return False
    entry = ledger.entries[delivery.notification]
    # It may have overtaken the worker's own record, which must then not take the row for untouched.
    entry.progress.overtaken |= delivery.waiting > 0
    words = (receipt.reason or receipt.event)[:_LONGEST_REASON] if result is Result.bounced else ""
    # They are a stranger's, and end up in terminals.
    reason = " ".join("".join(c if c.isprintable() else " " for c in words).split())
    delivery.attempts = [
        *history,
        Attempt(status.RECEIPT, "", ledger.tx.now - time_of(entry.id), result, reason),
    ]
    ledger.restate(delivery)
    return True


def _address_of(ledger: Ledger, delivery: Delivery, receipt: Receipt) -> str | None:
    """The address that the delivery went to, if the report or the user still has it."""
    if delivery.channel not in (Channel.email, Channel.sms):
        return None
    if delivery.user < 0:
        return ledger.notifications[delivery.notification].plan.addresses[delivery.user]
    person = users.contacts(ledger.tx, [delivery.user]).get(delivery.user)
    for address in (
        receipt.address,
        person and (person.email if delivery.channel is Channel.email else person.phone),
    ):
        if isinstance(address, str):
            key = ledger.core.signer.address_key(address)
            if store.address_holder(ledger.tx, delivery.notification, key) == delivery.user:
                return address
    return None


def _heed(
    ledger: Ledger, app: int, address: str, receipt: Receipt, delivery: Delivery | None, is_news: bool
) -> None:
    tx, key = ledger.tx, ledger.core.signer.address_key(address)
    if receipt.event == "start":
        suppressions.lift(tx, [(app, key, suppressions.STOP)])
    elif receipt.event == "delivered" and is_news:
        suppressions.forget_soft_bounces(tx, app, key)
    elif receipt.event == "soft_bounce" and is_news:
        if suppressions.count_soft_bounce(tx, app, key) >= suppressions.SOFT_BOUNCES:
            suppressions.add(tx, [Suppression(app, key, suppressions.EVERYTHING, "soft_bounces", address)])
    elif receipt.event in _STOPS:
        stop_address(ledger, app, address, receipt.event, delivery.user if delivery else 0)

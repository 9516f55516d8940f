"""`over_limit = "reject"`: a send to one user who has no room is answered 429.

Its room is kept as it is accepted, or a burst would all be accepted before the first had been counted.
"""

import math

from tidings import clock
from tidings.audience import categories, preferences
from tidings.deliveries.models import Entry, Notification
from tidings.deliveries.status import Channel
from tidings.errors import RateLimited
from tidings.limits.windows import Window
from tidings.pipeline import quiet
from tidings.pipeline.expand import AddressBook
from tidings.pipeline.ledger import Ledger, targets_of
from tidings.queue.outbox import Kind
from tidings.settings.limits import Limits, Rule


def is_in_use(limits: Limits) -> bool:
    return any(rule.over_limit == "reject" for rule in limits.rules.values())


def refusal(ledger: Ledger, entry: Entry, notification: Notification) -> RateLimited | None:
    plan, now = notification.plan, ledger.tx.now
    if len(plan.users) != 1 or notification.content.topics or plan.addresses or plan.critical or plan.send_at:
        return None
    (user,) = plan.users
    if not (wanted := _counted(ledger, entry.app, notification)):
        return None
    ledger.windows.open([user])
    window = ledger.windows[user]
    # Each is judged alone, so that a send on more channels than the limit allows is not refused for ever.
    opens = max(window.opens_at(rule, entry.id, channel, device, now) for channel, device, rule in wanted)
    if opens > now:
        return RateLimited(
            "`to`: this user has had as much as `[limits]` allows for now. Nothing was sent.",
            retry_after=math.ceil((opens - now) / clock.SECOND),
        )
    _keep_room(window, entry.id, wanted, now)
    return None


def release_unused(ledger: Ledger, accepted: list[int]) -> None:
    """For room that was kept for a delivery which expansion then suppressed."""
    new = set(accepted)
    queued = {
        (job.notification, job.channel, target.device)
        for job in ledger.new_jobs
        if job.kind is Kind.SEND
        for target in targets_of(job)
    }
    for window in ledger.windows.values():
        window.stamps = [stamp for stamp in window.stamps if stamp[1] not in new or stamp[1:4] in queued]


def _keep_room(window: Window, notification: int, wanted: list[tuple[Channel, int, Rule]], now: int) -> None:
    for channel, device, rule in wanted:
        if window.opens_at(rule, notification, channel, device, now) <= now:
            window.stamps.append((now, notification, channel, device, rule.scope))


def _counted(ledger: Ledger, app: int, notification: Notification) -> list[tuple[Channel, int, Rule]]:
    """The (channel, device, rule) of what would go out at once under a rule that rejects."""
    plan, category, limits = notification.plan, notification.content.category, ledger.core.settings.limits
    rules = {
        channel: rule
        for channel in plan.channels
        if not (plan.delay(channel) or (plan.digest and channel in plan.digest.channels))
        and (rule := limits.rule_for(channel.name, category))
        and rule.over_limit == "reject"
    }
    if not rules:
        return []
    user, choices, hours = next(iter(preferences.stored(ledger.tx, list(plan.users))), (0, None, None))
    if hours and quiet.ends({user: hours}, ledger.tx.now):
        return []
    book = AddressBook(ledger, [(channel, plan.users) for channel in rules])
    policies = categories.Policies(ledger.tx, [(app, category)])
    return [
        (channel, target.device, rule)
        for channel, rule in rules.items()
        if not preferences.objection(choices, policies.of(app, category, channel.name), channel.name)
        for targets in book.reach(app, plan, channel, plan.users).by_provider.values()
        for target in targets
    ]

"""The moment that sending starts: fixes the audience, and expands it at once or leaves that to walks."""

from collections.abc import Iterable
from functools import cache, partial

from tidings.audience import categories, devices, topics, users
from tidings.audience.topics import Topic
from tidings.audience.users import Name
from tidings.deliveries.models import Cursor, Entry, State
from tidings.deliveries.status import Channel
from tidings.pipeline import merge, wording
from tidings.pipeline.decide import declines
from tidings.pipeline.expand import Page, expand, is_only_counted, is_patient
from tidings.pipeline.ledger import Ledger
from tidings.pipeline.roster import Slice
from tidings.pipeline.routes import PLATFORMS
from tidings.queue import controls
from tidings.queue.lanes import EXPANSION, INBOX, Lane
from tidings.queue.outbox import Kind
from tidings.storage.transaction import Tx

# An audience up to this size is expanded in one go, and shares a lane with other small sends.
SMALL = 1000
# Up to this size its inbox rows are written in one go too, so that they arrive together as a broadcast does.
WRITTEN_AT_ONCE = 10_000
# Above this, the recipients that a cancel cuts off are counted and get no rows.
_CANCELLED_ROWS = 10_000


def start(ledger: Ledger, entries: list[Entry], known: dict[Name, Topic] | None = None) -> None:
    """`known` holds the topics when `accept` has just looked everything up."""
    tx, core = ledger.tx, ledger.core
    found = known
    if found is None:
        found = topics.find_many(
            tx, ((e.app, t) for e in entries for t in ledger.notifications[e.id].content.topics)
        )
    erased = _erased_authors(ledger, entries) if known is None else ()
    position = tx.take("position") if found else 0
    in_use = cache(partial(_channels_in_use, tx))
    policies = categories.Policies(
        tx, {(e.app, ledger.notifications[e.id].content.category) for e in entries}
    )
    has_defaults = bool(policies)
    pages: list[Page] = []
    weights = {}
    for entry in entries:
        notification, progress = ledger.notifications[entry.id], entry.progress
        plan = notification.plan
        subscribers = 0
        if notification.content.topics and not (plan.post and plan.actor in erased):
            mine = [found[entry.app, key] for key in notification.content.topics if (entry.app, key) in found]
            progress.topics = tuple(topic.id for topic in mine)
            subscribers = sum(topic.subscribers for topic in mine)
        progress.position, progress.started_at, progress.cursors = position, tx.now, {}
        progress.audience = len(plan.users) + subscribers
        progress.own_lane = progress.audience > SMALL or plan.weight is not None
        if entry.state is State.scheduled:
            entry.state = State.sending
        if plan.weight is not None:
            weights[entry.app, entry.lane_task] = plan.weight
        if has_defaults or notification.content.category:
            progress.inbox_policy = policies.of(entry.app, notification.content.category, "inbox")
        if subscribers > core.settings.fanout.merge_on_read_above and _may_be_merged(ledger, entry):
            progress.broadcast = 0
            if any(Channel.inbox in page.channels for page in pages):
                # A broadcast takes its position at once, and must not overtake the sends before it.
                expand(ledger, pages, just_named=known is not None)
                ledger.write_arrivals()
                pages = []

        channels = plan.channels if plan.named or plan.addresses else in_use(entry.app)
        if plan.delays:
            channels = tuple(sorted({*channels, *map(Channel, plan.delays)}))
        plain = progress.audience <= SMALL and not (
            plan.delays or progress.resumed_at or core.bus.controls.brakes
        )
        if not plain or progress.broadcast == 0:
            channels = tuple(channel for channel in channels if not _deferred(ledger, entry, channel))
        if channels:
            deadline = plan.due_at + plan.ttl
            pages.append(Page(entry, channels, Slice(plan, progress.topics, position), deadline))
    expand(ledger, pages, just_named=known is not None)
    if weights:
        controls.save_task_weights(tx, weights)
        tx.after_commit(core.bus.set_task_weights, weights)


def add_walks(ledger: Ledger, entry: Entry, channel: Channel, deadline: int) -> None:
    """Each provider on the channel gets a job for the one cursor, and moves it on when its lane has room."""
    progress, cursor = entry.progress, entry.progress.cursors[channel]
    cancelled = entry.state is State.cancelled
    if cancelled and cursor.remaining > _CANCELLED_ROWS and not is_only_counted(entry, channel):
        progress.cut[channel] = cursor.after

    if cancelled or is_only_counted(entry, channel):
        providers = []
    elif channel is Channel.inbox:
        providers = [INBOX]
    else:
        providers = _carriers(ledger, entry, channel)
    for provider in [name for name in providers if name not in progress.dropped] or [EXPANSION]:
        job = ledger.add_job(entry, Kind.WALK, provider, channel, cursor.remaining)
        job.due_at = job.due_at if cancelled else cursor.due_at or job.due_at
        if channel is not Channel.inbox:
            job.expires_at, job.patient = deadline, is_patient(ledger.notifications[entry.id].plan, channel)


def is_to_be_published(entry: Entry, channel: Channel) -> bool:
    stopped = entry.state is State.cancelled or INBOX in entry.progress.dropped
    return channel is Channel.inbox and entry.progress.broadcast == 0 and not stopped


def _carriers(ledger: Ledger, entry: Entry, channel: Channel) -> list[str]:
    """The providers that most of the channel goes by. One with nothing to send would expand without pause."""
    via = (ledger.notifications[entry.id].plan.via or {}).get(channel.name)
    platforms: Iterable[str | None] = [None]
    if channel in PLATFORMS:
        platforms = (
            sorted(devices.platforms_in_use(ledger.tx, entry.app, PLATFORMS[channel])) or PLATFORMS[channel]
        )
    chosen = (ledger.core.routes.choose(entry.app, channel, platform, None, via) for platform in platforms)
    return [name for name in chosen if name]


def _may_be_merged(ledger: Ledger, entry: Entry) -> bool:
    """Not what needs work for each recipient as it arrives, nor what most of them will not get."""
    plan = ledger.notifications[entry.id].plan
    if Channel.inbox not in plan.channels or plan.collapse_key or declines(entry, None):
        return False
    return not plan.template or wording.suits_everyone(ledger, entry)


def _deferred(ledger: Ledger, entry: Entry, channel: Channel) -> bool:
    """Deals with a channel that cannot be expanded on the spot, if this is one."""
    plan = ledger.notifications[entry.id].plan
    due_at = plan.due_at + plan.delay(channel)
    if is_patient(plan, channel):
        due_at = max(due_at, entry.progress.resumed_at or 0)
    at_once = WRITTEN_AT_ONCE if channel is Channel.inbox else SMALL
    lane = Lane(entry.app, entry.priority, entry.lane_task, INBOX)
    braked = (
        channel is Channel.inbox
        and entry.state is not State.cancelled
        and ledger.core.bus.controls.is_braked(lane)
    )
    if is_to_be_published(entry, channel) and not braked:
        if merge.publish(ledger, entry, at_start=True):
            return True
    elif entry.progress.audience <= at_once and not braked and due_at == plan.due_at:
        return False
    entry.progress.cursors[channel] = Cursor(
        entry.progress.audience, due_at=due_at if plan.delay(channel) else None
    )
    add_walks(ledger, entry, channel, due_at + plan.ttl)
    return True


def _channels_in_use(tx: Tx, app: int) -> tuple[Channel, ...]:
    """The default channels, less those on which the app has no device: there is no need to walk them."""
    used = devices.platforms_in_use(tx, app, [platform for some in PLATFORMS.values() for platform in some])
    return (
        Channel.inbox,
        *(channel for channel, platforms in PLATFORMS.items() if used.intersection(platforms)),
    )


def _erased_authors(ledger: Ledger, entries: list[Entry]) -> set[int]:
    """The followers that their ids now name are somebody else's."""
    authors = [plan.actor for e in entries if (plan := ledger.notifications[e.id].plan).post and plan.actor]
    return set(authors) - users.ids_of(ledger.tx, authors).keys()

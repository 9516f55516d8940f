"""Changes to users and their edges that reach into several tables."""

from typing import NamedTuple

from tidings.apps.keyring import Caller
from tidings.audience import blocks, devices, directory, subscriptions, suppressions, topics, users
from tidings.audience.models import NewDevice, Profile, UserRecord
from tidings.audience.subscriptions import Change
from tidings.audience.topics import Topic
from tidings.audience.users import User
from tidings.deliveries import store as deliveries
from tidings.errors import Invalid, NotFound
from tidings.inbox import store as inbox
from tidings.pipeline.core import Core
from tidings.pipeline.unsubscribe_link import Grant
from tidings.storage.transaction import Tx


class Subscribing(NamedTuple):
    notify: bool | None = None
    muted: bool | None = None
    overrule: bool = False


def save_user(tx: Tx, caller: Caller, user: str, profile: Profile) -> User:
    name = caller.app, user
    if caller.scope == "send":
        record = UserRecord(id=user, email=profile.email, phone=profile.phone)
        directory.check_only_creates(tx, caller.app, [record], set())
    saved = users.save(tx, [(name, profile)])[name]
    # A send-only key reads nothing, so it is shown only what it wrote.
    return users.updated(User(0, *name, created_at=tx.now), profile) if caller.scope == "send" else saved


def erase(tx: Tx, core: Core, app: int, user: str) -> None:
    """Their address's opt-outs and bounces stay, under a keyed hash. The id's next owner inherits nothing."""
    was_followed = core.directory.retire_topic(tx, (app, topics.followers_of(user)))
    if was_followed and not users.find(tx, app, user):
        return
    person = users.get(tx, app, user)
    number = person.number
    if person.email:
        key, left = core.signer.address_key(person.email), subscriptions.left_by(tx, number)
        suppressions.add(tx, [suppressions.Suppression(app, key, topic, "unsubscribed") for topic in left])
    # Their blocks go with them, and what those kept out of others' inboxes must stay out.
    (others,) = blocks.around(tx, [(number, 0, 2**53)])
    core.directory.before_change(tx, sorted(others))
    devices.delete(tx, [(number, device.id) for device in devices.of_user(tx, number)])
    for table in (blocks, subscriptions, inbox, deliveries):
        table.erase(tx, number)
    users.delete(tx, number)


def add_device(tx: Tx, app: int, user: str, device: NewDevice) -> devices.Device:
    return devices.register(tx, [(app, users.ensure(tx, [(app, user)])[app, user], device)])[0]


def delete_device(tx: Tx, app: int, user: str, device: int | None, address: str | None) -> None:
    number = users.get(tx, app, user).number
    found = [d for d in devices.of_user(tx, number) if d.id == device or d.address == address]
    if not devices.delete(tx, [(number, d.id) for d in found]):
        raise NotFound("The user has no such device.")


def subscribe(tx: Tx, core: Core, app: int, topic: str, ids: list[str], how: Subscribing) -> list[int]:
    """Returns the flags of each user's edge."""
    for user in ids:
        directory.check_not_self(user, topic)
    topic_id = topics.ensure(tx, [(app, topic)])[app, topic].id
    numbers = users.ensure(tx, [(app, user) for user in ids])
    flags = core.directory.change_subscriptions(
        tx, [Change(topic_id, numbers[app, user], *how) for user in ids]
    )
    return [flags[topic_id, numbers[app, user]] for user in ids]


def unsubscribe(tx: Tx, core: Core, app: int, topic: str, user: str) -> None:
    found, person = topics.find(tx, app, topic), users.find(tx, app, user)
    if found and person:
        core.directory.change_subscriptions(tx, [Change(found.id, person.number, leave=True)])


def topics_left_by(tx: Tx, grant: Grant) -> list[Topic]:
    """Of a mail's topics, those that its reader is or was in; all, if that is no longer known."""
    edges = subscriptions.flags_of(tx, [(topic, grant.user) for topic in grant.topics])
    return topics.by_id(tx, [topic for topic, _ in edges] or list(grant.topics))


def unsubscribe_by_link(tx: Tx, core: Core, grant: Grant) -> list[Topic]:
    left = topics_left_by(tx, grant)
    if users.ids_of(tx, [grant.user]):
        core.directory.change_subscriptions(tx, [Change(topic.id, grant.user, leave=True) for topic in left])
    suppressions.add(
        tx, [suppressions.Suppression(grant.app, grant.address_key, t.id, "unsubscribed") for t in left]
    )
    return left


def block(tx: Tx, core: Core, app: int, user: str, other: str) -> None:
    if user == other:
        raise Invalid(f"`other`: {user!r} cannot block themselves.")
    numbers = users.ensure(tx, [(app, user), (app, other)])
    blocks.add(tx, [(numbers[app, user], numbers[app, other])], core.directory.before_change)


def unblock(tx: Tx, core: Core, app: int, user: str, other: str) -> None:
    found = users.find_many(tx, [(app, user), (app, other)])
    if len(found) == 2:
        blocks.remove(tx, found[app, user].number, found[app, other].number, core.directory.before_change)

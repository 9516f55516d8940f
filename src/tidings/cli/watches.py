"""`tidings watch` and `tidings watches`."""

from collections.abc import Iterator
from functools import partial

from tidings.cli import options
from tidings.cli.connection import connect
from tidings.cli.options import Arguments, Parser, chosen
from tidings.cli.output import State, answer, counted, facts, note, show_list, table, tell
from tidings.cli.price_options import add_rule, amount, describe, money, rule_fields
from tidings.client import Tidings
from tidings.client.price_models import Watch

_DEFAULT_CHANNELS = ("inbox", "push", "webhook", "chat")


def add_watch(parser: Parser) -> None:
    parser.add_argument("url", metavar="URL", help="the product's page")
    _add_user(parser)
    add_rule(parser)
    parser.add_argument("--currency", metavar="CODE", help="of --below (default: the product's)")
    parser.add_argument(
        "-c", "--channels", type=options.names, metavar="A,B", help="default: inbox, push, webhook, chat"
    )
    parser.add_argument("--digest", type=options.duration, metavar="TIME", help="gather alerts for this long")
    parser.add_argument("--template", metavar="NAME", help="for the alerts' words")
    parser.add_argument("--track-links", action="store_const", const=True, help="count clicks on alerts")
    parser.runs(_watch)


def add_watches(parser: Parser) -> None:
    listing = parser.verb("list", "List a user's watches.", default=True)
    _add_user(listing)
    listing.limited(100).runs(_list)
    for name, summary, handler in (
        ("show", "Show a watch, and why it cannot alert if it cannot.", _show),
        ("confirm", "Trust an unconfident reading, and later ones from the same place.", _confirm),
        ("delete", "End a watch.", _delete),
    ):
        verb = parser.verb(name, summary)
        verb.add_argument("watch", metavar="ID")
        _add_user(verb)
        if name == "confirm":
            verb.add_argument("--price", type=amount, help="only if the reading is this")
        verb.runs(handler)


def watch_table(watches: list[Watch]) -> list[str]:
    rows = (
        [
            *(w.id, w.user, State(w.state), money(w.price, w.currency)),
            *(describe(w.imposed_rule or w, w.currency), w.title or w.url),
        ]
        for w in watches
    )
    return table(["id", "user", "state", "price", "alerts at", "product"], rows)


def _add_user(parser: Parser) -> None:
    parser.add_argument("-u", "--user", required=True, type=options.filled, metavar="ID")


def _watch(arguments: Arguments) -> None:
    fields = rule_fields(arguments) | chosen(arguments, "currency", "channels", "template", "track_links")
    if arguments.digest:
        fields["digest"] = {"key": "price_drop", "window": arguments.digest}
    with connect(arguments) as client:
        watch = client.watch(arguments.user, arguments.url, **fields)
        ways = list(_ways(client, watch))
    reached = [way for way, works in ways if works]
    answer(arguments, watch, *_layout(watch), *facts(("Alerts to", ", ".join(reached) or "nowhere")))
    for problem in (way for way, works in ways if not works and watch.channels):
        note(f"warning: {problem}")
    if reached == ["the inbox"] and not watch.channels:
        note(f"{watch.user} has no device. Add one with `tidings users devices`, or use --channels email.")


def _ways(client: Tidings, watch: Watch) -> Iterator[tuple[str, bool]]:
    """For each of its channels, where an alert would go, or else why it would not."""
    user, served = client.get_user(watch.user), {provider.channel for provider in client.providers()}
    platforms = [device.platform for device in client.devices(watch.user) if device.active]
    kinds = [platform if platform in ("webhook", "chat") else "push" for platform in platforms]
    wishes = client.get_preferences(watch.user)
    wanted = wishes.channels | wishes.categories.get("price_drop", {})
    for channel in watch.channels or _DEFAULT_CHANNELS:
        address = {"email": user.email, "sms": user.phone}.get(channel)
        if wanted.get(channel) is False:
            yield f"{watch.user} has turned {channel} off for price alerts.", False
        elif channel == "inbox":
            yield "the inbox", True
        elif not (address or channel in kinds):
            yield f"{watch.user} has no address for {channel}.", False
        elif channel not in served:
            yield f"No provider is set up for {channel}.", False
        else:
            yield f"{channel} ({address or counted(kinds.count(channel), 'device')})", True


def _list(arguments: Arguments) -> None:
    with connect(arguments) as client:
        show_list(arguments, partial(client.watches, arguments.user), watch_table, "There are no watches.")


def _show(arguments: Arguments) -> None:
    with connect(arguments) as client:
        watch = client.get_watch(arguments.user, arguments.watch)
    answer(arguments, watch, *_layout(watch))


def _confirm(arguments: Arguments) -> None:
    with connect(arguments) as client:
        watch = client.confirm_watch(arguments.user, arguments.watch, price=arguments.price)
    answer(arguments, watch, *_layout(watch))


def _delete(arguments: Arguments) -> None:
    with connect(arguments) as client:
        client.delete_watch(arguments.user, arguments.watch)
    tell(arguments, {"deleted": arguments.watch}, f"Deleted watch {arguments.watch}.")


def _layout(watch: Watch) -> list[str]:
    rule = describe(watch.imposed_rule or watch, watch.currency)
    return facts(
        ("Watch", watch.id),
        ("Product", f"{watch.product}  {watch.title or ''}".rstrip()),
        ("URL", watch.url),
        ("State", State("waiting for the first price" if watch.state == "waiting" else watch.state)),
        ("Why", watch.reason),
        ("Price", money(watch.price, watch.currency)),
        ("In stock", watch.available),
        ("Began at", money(watch.start_price, watch.currency)),
        ("Alerted", money(watch.alerted_price, watch.currency)),
        ("Alerts at", rule + " (the operator's rule)" * bool(watch.imposed_rule)),
    )

"""`tidings keys` and `tidings apps`, which need an operator key."""

from argparse import ArgumentTypeError

from tidings.cli import options
from tidings.cli.connection import connect
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import State, note, show_list, table, tell
from tidings.client.models import App, Key


def add_keys(parser: Parser) -> None:
    parser.verb("list", "List the keys of all apps.", default=True).limited().runs(_list_keys)
    create = parser.verb("create", "Make a key for the app, and show it once.")
    create.add_argument("name", nargs="?", metavar="NAME", help="what it is for")
    scopes = ("send", "receipts", "full", "operator")
    create.add_argument("--scope", choices=scopes, default="full", help="default: full")
    create.runs(_create_key)
    revoke = parser.verb("revoke", "Revoke a key, at once.")
    revoke.add_argument("id", type=_key_id, metavar="ID", help="as `tidings keys` lists it")
    revoke.runs(_revoke_key)


def add_apps(parser: Parser) -> None:
    parser.verb("list", "List apps.", default=True).limited().runs(_list_apps)
    create = parser.verb("create", "Make an app, with its own users, topics and keys.")
    create.add_argument("name", metavar="NAME")
    create.add_argument("--weight", type=options.number, help="its share of each priority (default: 1)")
    create.runs(_create_app)
    weight = parser.verb("weight", "Set an app's share of each priority.")
    weight.add_argument("name", metavar="NAME")
    weight.add_argument("weight", type=options.number, metavar="WEIGHT")
    weight.runs(_weigh_app)


def _key_id(text: str) -> str:
    # The key itself, given by mistake, must reach neither a URL nor an error message.
    if not text.isdigit():
        raise ArgumentTypeError("must be the number that `tidings keys` lists, not the key itself")
    return text


def _list_keys(arguments: Arguments) -> None:
    def layout(keys: list[Key]) -> list[str]:
        return table(
            ["id", "hint", "scope", "app", "state", "created", "name"],
            (
                [
                    k.id,
                    k.hint,
                    k.scope,
                    k.app,
                    State("revoked" if k.revoked_at else "active"),
                    k.created_at,
                    k.name,
                ]
                for k in keys
            ),
        )

    with connect(arguments) as client:
        show_list(arguments, client.keys, layout, "There is only the server's own operator key.")


def _create_key(arguments: Arguments) -> None:
    with connect(arguments) as client:
        key = client.create_key(name=arguments.name, scope=arguments.scope)
    # The key alone, so that a script can keep it.
    tell(arguments, key, key.key or "")
    if not arguments.json:
        owner = f"the app {key.app}" if key.app else "every app"
        note(f"Key {key.id}, of scope {key.scope}, for {owner}. Keep it now: it is not shown again.")


def _revoke_key(arguments: Arguments) -> None:
    with connect(arguments) as client:
        client.revoke_key(arguments.id)
    tell(arguments, {"revoked": arguments.id}, f"Revoked key {arguments.id}.")


def _list_apps(arguments: Arguments) -> None:
    def layout(apps: list[App]) -> list[str]:
        return table(["app", "weight"], ([app.name, app.weight] for app in apps))

    with connect(arguments) as client:
        show_list(arguments, client.apps, layout, "There are no apps.")


def _create_app(arguments: Arguments) -> None:
    with connect(arguments) as client:
        app = client.create_app(arguments.name, weight=arguments.weight)
    tell(arguments, app, f"Made the app {app.name}. For a key: tidings keys create --app {app.name}")


def _weigh_app(arguments: Arguments) -> None:
    with connect(arguments) as client:
        app = client.set_app_weight(arguments.name, arguments.weight)
    tell(arguments, app, f"The app {app.name} now has the weight {app.weight:g}.")

"""`tidings hooks`."""

from tidings.cli import options
from tidings.cli.connection import connect
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import answer, facts, note, show_list, table, tell
from tidings.client.models import Hook


def add_hooks(parser: Parser) -> None:
    parser.verb("list", "List the app's hooks.", default=True).limited().runs(_list)
    add = parser.verb("add", "Have events posted to a URL, and show its secret once.")
    add.add_argument("url", metavar="URL")
    about = "such as delivery.undelivered,device,user (default: all)"
    add.add_argument("--events", type=options.names, action="extend", metavar="NAMES", help=about)
    add.runs(_add)
    rotate = parser.verb("rotate", "Give a hook a new secret.")
    rotate.add_argument("id", metavar="ID")
    rotate.add_argument("--grace", type=options.duration, metavar="TIME", help="how long the old one signs")
    rotate.runs(_rotate)
    remove = parser.verb("remove", "Remove a hook, and the events that wait for it.")
    remove.add_argument("id", metavar="ID")
    remove.runs(_remove)


def _list(arguments: Arguments) -> None:
    def layout(hooks: list[Hook]) -> list[str]:
        rows = ([h.id, h.url, h.events, h.last_error] for h in hooks)
        return table(["id", "url", "events", "last error"], rows, wrap=True)

    with connect(arguments) as client:
        show_list(arguments, client.hooks, layout, "This app has no hooks.")


def _add(arguments: Arguments) -> None:
    with connect(arguments) as client:
        _show_secret(arguments, client.add_hook(arguments.url, events=arguments.events))


def _rotate(arguments: Arguments) -> None:
    with connect(arguments) as client:
        _show_secret(arguments, client.rotate_hook_secret(arguments.id, grace=arguments.grace))


def _remove(arguments: Arguments) -> None:
    with connect(arguments) as client:
        client.delete_hook(arguments.id)
    tell(arguments, {"removed": arguments.id}, f"Removed hook {arguments.id}.")


def _show_secret(arguments: Arguments, hook: Hook) -> None:
    answer(arguments, hook, *facts(("Hook", hook.id), ("Events", hook.events), ("Secret", hook.secret)))
    if not arguments.json:
        note("The receiver checks each signature with this secret. Keep it now: it is not shown again.")

"""`tidings serve`."""

from tidings.cli.exits import Exit
from tidings.cli.options import Arguments, Parser, settings_file


def add_serve(parser: Parser) -> None:
    parser.epilog = "A flag wins over its TIDINGS_* variable, and that over the settings file."
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="default: 8700; 0 picks a free one")
    parser.add_argument("--data", metavar="DIR", help="for the database and the key (default: tidings-data)")
    parser.takes_settings()
    parser.add_argument("--paused", action="store_true", default=None, help="accept sends, but hold them")
    parser.add_argument(
        "--role",
        action="append",
        choices=["api", "redirect", "worker", "crawler"],
        help="do only this; may be repeated (default: everything)",
    )
    parser.add_argument("--workers", type=int, metavar="N", help="processes to start, in a cluster")
    parser.flag("--json", "write the log as JSON, also on a terminal")
    parser.set_defaults(run=_serve)


def _serve(arguments: Arguments) -> Exit:
    from tidings import server

    flags = {name: getattr(arguments, name) for name in ("host", "port", "data", "paused", "role", "workers")}
    flags["config"] = settings_file(arguments.config)
    return Exit(server.main(flags | {"log_format": "json" if arguments.json else None}))

"""`tidings pause`, `resume`, `cancel`, `retry` and `retract`: one notification at a time."""

from functools import partial

from tidings.cli import layouts, waiting
from tidings.cli.connection import connect
from tidings.cli.exits import Exit, Failure
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import answer, note, tell


def add_pause(parser: Parser) -> None:
    _takes_an_id(parser).runs(partial(_steer, "pause"))


def add_resume(parser: Parser) -> None:
    _takes_an_id(parser).runs(partial(_steer, "resume"))


def add_cancel(parser: Parser) -> None:
    _takes_an_id(parser).runs(partial(_steer, "cancel"))


def add_retry(parser: Parser) -> None:
    parser.flag("--expired", "try the expired deliveries too")
    parser.waits()
    _takes_an_id(parser).runs(_retry)


def add_retract(parser: Parser) -> None:
    parser.add_argument("id", nargs="?", metavar="ID", help="the notification")
    parser.add_argument("--post", metavar="ID", help="or a post, by your own id")
    parser.runs(_retract)


def _takes_an_id(parser: Parser) -> Parser:
    parser.add_argument("id", metavar="ID", help="the notification")
    return parser


def _steer(action: str, arguments: Arguments) -> None:
    with connect(arguments) as client:
        found = {"pause": client.pause, "resume": client.resume, "cancel": client.cancel}[action](
            arguments.id
        )
    answer(arguments, found, *layouts.notification(found))
    if found.state == "done":
        note(f"It is done, so there is nothing left to {action}.")


def _retry(arguments: Arguments) -> Exit:
    with connect(arguments) as client:
        found = client.retry(arguments.id, expired=arguments.expired)
        if found.state == "done":
            note(
                "There is nothing to try again."
                + " For the expired, add --expired." * bool(found.count("expired"))
            )
        if waiting.wanted(arguments):
            return waiting.follow_and_show(client, arguments, found.id)
    answer(arguments, found, *layouts.notification(found))
    return Exit.OK


def _retract(arguments: Arguments) -> None:
    if (arguments.id is None) == (arguments.post is None):
        raise Failure("Give either a notification's id or --post.", Exit.USAGE)
    with connect(arguments) as client:
        if arguments.post is None:
            client.retract(arguments.id)
        else:
            client.retract_post(arguments.post)
    retracted = arguments.id or arguments.post
    tell(arguments, {"retracted": retracted}, f"Retracted {retracted}. No inbox shows it now.")

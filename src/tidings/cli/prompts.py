"""Questions on a terminal."""

import sys
import termios
from collections.abc import Callable

from tidings.cli.exits import Failure
from tidings.cli.output import clean


def ask(question: str) -> str:
    print(f"{clean(question)}: ", end="", file=sys.stderr, flush=True)
    return _line().strip()


def ask_secret(question: str, goes_on: Callable[[str], bool] = lambda _: False) -> str:
    """Without echo. Unlike getpass, it takes a paste of several lines, for as long as that `goes_on`."""
    usual = termios.tcgetattr(sys.stdin)
    quiet = [*usual[:3], usual[3] & ~termios.ECHO, *usual[4:]]
    termios.tcsetattr(sys.stdin, termios.TCSADRAIN, quiet)
    try:
        print(f"{clean(question)}: ", end="", file=sys.stderr, flush=True)
        text = _line()
        while goes_on(text):
            text += _line()
        return text.rstrip("\r\n")
    finally:
        # Flushing keeps the rest of a paste from the next question, and from the shell.
        termios.tcsetattr(sys.stdin, termios.TCSAFLUSH, usual)
        print(file=sys.stderr)


def _line() -> str:
    if not (line := sys.stdin.readline()):
        raise Failure("The input ended. Nothing was changed.")
    return line

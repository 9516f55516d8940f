"""`tidings doctor`."""

import os

from tidings.cli import options
from tidings.cli.exits import Exit
from tidings.cli.options import Arguments, Parser
from tidings.cli.output import State, answer, counted, table


def add_doctor(parser: Parser) -> None:
    parser.epilog = "Run it where the server runs, with the server's variables. It changes nothing."
    parser.add_argument("--data", metavar="DIR", help="the server's data folder (default: tidings-data)")
    parser.takes_settings()
    parser.runs(_doctor, calls_server=False)


def _doctor(arguments: Arguments) -> Exit:
    from tidings.local import doctor

    flags = {"data": arguments.data, "config": options.settings_file(arguments.config)}
    findings = doctor.examine(flags, os.environ)
    problems, warnings = (sum(f.status == status for f in findings) for status in ("problem", "warning"))
    rows: list[list[str]] = []
    for finding in findings:
        rows.append([State(finding.status), finding.check, finding.detail])
        if finding.fix:
            rows.append([" ", " ", f"→ {finding.fix}"])
    answer(
        arguments,
        {"ok": not problems, "findings": findings},
        *table(["status", "check", "finding"], rows, wrap=True),
        "",
        f"{counted(problems, 'problem')}, {counted(warnings, 'warning')}.",
    )
    return Exit.FAILED if problems else Exit.OK

"""The `tidings` command."""

import argparse


def main() -> int:
    parser = argparse.ArgumentParser(prog="tidings")
    serve = parser.add_subparsers(required=True).add_parser("serve", help="Run the server.")
    for flag in ("--host", "--port", "--data", "--config"):
        serve.add_argument(flag)
    serve.add_argument("--paused", action="store_true", default=None)
    flags = vars(parser.parse_args())

    from tidings import server

    return server.main(flags)

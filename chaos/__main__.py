"""python -m chaos, with tests/ on the path. It exits with 1 if the checker finds anything."""

import argparse
import gc
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import uvloop

from chaos import checker
from chaos.run import Options, run


def main() -> int:
    parser = argparse.ArgumentParser(prog="chaos", description="Runs a cluster through seeded faults.")
    for name in ("seed", "deliveries", "faults", "users"):
        parser.add_argument(f"--{name}", type=int, default=getattr(Options, name))
    parser.add_argument("--lease", type=float, help="seconds, in place of the server's own")
    parser.add_argument(
        "--without-recovery",
        dest="recovery",
        action="store_false",
        help="leases never lapse, so it must fail",
    )
    options, began = Options(**vars(parser.parse_args())), time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="tidings-chaos-"))

    def say(text: str) -> None:
        print(f"{time.monotonic() - began:5.0f} s  {text}", flush=True)

    # A full collection of the evidence would hold up every link, as a fault that nobody asked for.
    gc.set_threshold(50_000, 20, 10**6)
    say(f"Seed {options.seed}. The nodes' logs are in {folder}.")
    evidence = uvloop.run(run(options, folder, say))
    verdict = checker.check(evidence)
    kinds = Counter(fault.name for fault in evidence.faults)
    say(f"{kinds.total()} faults: " + ", ".join(f"{count} {name}" for name, count in kinds.most_common()))
    say(
        f"{len(evidence.sends):,} sends, {verdict.deliveries:,} deliveries, "
        f"{verdict.inbox_items:,} inbox items, {verdict.requests:,} requests accepted."
    )
    say(
        f"{verdict.repeats:,} repeats, at most {verdict.most_repeats_in_a_fault:,} for one process in one "
        f"fault. The bound is {checker.BOUND:,}."
    )
    for kind, cases in verdict.problems.items():
        say(f"FAILED, {kind}: {len(cases):,}" + "".join(f"\n           {case}" for case in cases[:5]))
    if verdict.problems:
        return 1
    say("Passed: nothing lost, no inbox item twice, every repeat explained, every count exact.")
    shutil.rmtree(folder)
    return 0


sys.exit(main())

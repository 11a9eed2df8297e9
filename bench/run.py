#!/usr/bin/env python3
"""Runs a suite of benchmarks, and prints its tables as Markdown.

    bench/run.py problems general --seeds 1 2 3
    bench/run.py adam helmholtz

Arguments after the suite select the cases whose name contains one of them. Peers' results are
kept in bench/cache/ and reused on the same hardware; --fresh measures them again.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from harness import BENCH, ROOT, Bench, Cache, describe_hardware, execute
from suites import (
    accuracy,
    adam,
    engineering,
    features,
    modelling,
    mutations,
    noise,
    paper,
    problems,
    python,
    shared_objects,
)

SUITES = [
    engineering,
    problems,
    mutations,
    adam,
    features,
    modelling,
    shared_objects,
    python,
    accuracy,
    noise,
    paper,
]


def parse_options() -> argparse.Namespace:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    choices = parser.add_subparsers(required=True, metavar="SUITE")
    for suite in SUITES:
        name, description = suite.__name__.removeprefix("suites."), suite.__doc__ or ""
        subparser = choices.add_parser(
            name,
            help=description.splitlines()[0].replace("%", "%%"),
            description=description,
            formatter_class=formatter,
        )
        subparser.add_argument("patterns", nargs="*", help="parts of the names of the cases to run")
        subparser.add_argument("--pdec", type=Path, default=ROOT / "build/pdec", help="the command")
        subparser.add_argument(
            "--cache", type=Path, default=BENCH / "cache", help="the cache directory"
        )
        subparser.add_argument("--fresh", action="store_true", help="replace what the cache holds")
        subparser.set_defaults(run=suite.run)
        suite.add_options(subparser)
    options = parser.parse_args()
    if not options.pdec.is_file():
        parser.error(f"{options.pdec} does not exist: build it, or give --pdec")
    return options


def main() -> int:
    options = parse_options()
    pdec = options.pdec.resolve()
    print(
        f"{execute([pdec, '--version']).output.splitlines()[0]} on {describe_hardware()}.",
        flush=True,
    )
    with tempfile.TemporaryDirectory(prefix="pdec-bench-") as scratch:
        cache = Cache(options.cache, since=time.time() if options.fresh else 0)
        passed = options.run(Bench(pdec, options.patterns, Path(scratch), cache), options)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

"""Times every feature, on small and large inputs, through each interface.

Patterns match "SECTION: CASE", so `adam:` runs a section and "adam: width 256" one case.
The sections are gemm, adam, optimisers, shapes, terms, tables, startup, results, interfaces,
scaling, contention, ranks and machines.
"""

import argparse

from features import Section, interfaces, language, ranks, scaling, training
from harness import Bench

SECTIONS = [
    training.gemm,
    training.adam,
    training.optimisers,
    language.shapes,
    language.terms,
    language.tables,
    interfaces.startup,
    interfaces.results,
    interfaces.interfaces,
    scaling.scaling,
    scaling.contention,
    ranks.ranks,
    ranks.machines,
]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=0.5, help="of timed steps for each case")


def run(bench: Bench, options: argparse.Namespace) -> bool:
    for section in SECTIONS:
        section(Section(bench, section.__name__, options.seconds))
    return True

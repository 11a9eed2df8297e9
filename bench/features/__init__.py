"""The tables of the features suite. A case is chosen by its section and name: "steps: width 8"."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from harness import Bench, Table

Case = TypeVar("Case")


@dataclass(frozen=True)
class Section:
    bench: Bench
    name: str
    seconds: float  # of timed steps in a case

    def select_cases(self, cases: Mapping[str, Case]) -> Iterator[tuple[str, Case]]:
        return (pair for pair in cases.items() if self.bench.selects(f"{self.name}: {pair[0]}"))

    def fill(
        self, table: Table, cases: Mapping[str, Case], cells: Callable[[Case], list[object]]
    ) -> None:
        for name, case in self.select_cases(cases):
            with table.case(name) as row:
                row(*cells(case))

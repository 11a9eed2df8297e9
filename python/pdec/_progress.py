"""The progress of a solve, and its display on one line of standard error."""

import sys
from typing import NamedTuple

DISPLAY_DELAY_SECONDS = 1


class Progress(NamedTuple):
    """The state of a running solve. `fraction` is an estimate, from 0 to 1."""

    stage: str
    step: int
    loss: float
    seconds: float
    fraction: float


def is_interactive() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class ProgressLine:
    def __init__(self) -> None:
        self.width = 0

    def __call__(self, progress: Progress) -> None:
        if progress.seconds >= DISPLAY_DELAY_SECONDS:
            stage, step, loss, seconds, _ = progress
            self.write(f"{stage} step {step}, loss {loss:.2e}, {seconds:.0f} s")

    def write(self, text: str) -> None:
        print(f"\r{text:{self.width}}", end="", file=sys.stderr, flush=True)
        self.width = len(text)

    def clear(self) -> None:
        if self.width:
            self.write("")
            self.write("")

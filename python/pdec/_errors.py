"""The library's messages as exceptions and warnings."""

from __future__ import annotations

import json
import sys
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

if TYPE_CHECKING:
    from ._solution import Solution

T = TypeVar("T")


class Message(NamedTuple):
    """An error, warning or note. Lines and columns count from 1; None means no location."""

    severity: str
    message: str
    rendered: str
    file: str | None = None
    line: int | None = None
    column: int | None = None
    end_column: int | None = None
    source_line: str | None = None


class PdecWarning(UserWarning):
    """A warning of the compiler, the solver or an evaluation."""


class PdecError(Exception):
    """Invalid input, or a failure. The location is that of the first error in `messages`."""

    def __init__(self, text: str, messages: Sequence[Message] = ()) -> None:
        super().__init__(text)
        self.messages = list(messages)
        first = next((it for it in messages if it.severity == "error"), Message("", "", ""))
        self.file, self.line, self.column = first.file, first.line, first.column
        self.source_line = first.source_line


class NotConvergedError(PdecError):
    """The solver did not converge. `solution` is its best result."""

    solution: Solution


class SolveInterrupted(KeyboardInterrupt):
    """Ctrl-C stopped the solver. `solution` is its last result."""

    solution: Solution


def parse_messages(data: bytes | None) -> list[Message]:
    return [Message(**item) for item in json.loads(data)] if data else []


def render_messages(messages: Sequence[Message]) -> str:
    return "".join(message.rendered for message in messages).rstrip()


def issue_warnings(messages: Sequence[Message]) -> None:
    """Attributes each warning to the first caller outside this package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    for message in messages:
        if message.severity == "warning":
            text = message.rendered.rstrip() if message.file else message.message
            warnings.warn(text, PdecWarning, stacklevel=level)


def check_result(result: tuple[T | None, bytes | None], warn: bool = True) -> T:
    """Returns the value of a call into `_core`, or raises its errors."""
    value, data = result
    if value is None:
        messages = parse_messages(data)
        raise PdecError(render_messages(messages), messages)
    if data and warn:
        issue_warnings(parse_messages(data))
    return value

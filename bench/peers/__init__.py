"""Programs that are timed in a process of their own. Each reads a JSON object, and prints one."""

import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

PROBLEMS = Path(__file__).resolve().parent.parent / "problems"


def serve(measure: Callable[..., Mapping[str, object]]) -> None:
    print(json.dumps(measure(**json.load(sys.stdin))))

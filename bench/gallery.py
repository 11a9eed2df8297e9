#!/usr/bin/env python3
"""Solves the examples, and writes docs/gallery.md and its pictures.

An example's title is its first comment. Only those that changed since they were last solved are
solved again. The exit status is 1 if one did not converge, or if none uses some library module.
"""

import argparse
import re
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from PIL import Image

from harness import (
    BENCH,
    CORES,
    ROOT,
    Cache,
    Json,
    Machine,
    execute,
    format_overrides,
    format_scientific,
)

PICTURES = ROOT / "docs/pictures"
PICTURE_WIDTH = 480

# The examples in the order of the page, each with what is drawn.
CHAPTERS: dict[str, dict[str, str | None]] = {
    "Equations on a box": {"helmholtz": "u", "burgers": "u", "echo": "u", "driven_cavity": "speed"},
    "Shapes and coordinates": {
        "cylinder": "norm(U)",
        "airfoil": "speed",
        "electrodes": "V",
        "hot_spot": "T",
        "ring": "u",
        "heated_rod": "T",
    },
    "Materials": {"two_layers": "T", "pressed_block": "stress", "cooled_chip": "temperature"},
    "Solids and transients": {"heat_sink": "T", "weld": "T"},
    "Waves and modes": {"scattering": "amplitude", "drum": None},
    "Measurements, integrals and families": {
        "growth": None,
        "conductivity": None,
        "toxic_culture": "n",
        "any_fin": "T",
    },
    "Training by hand": {"klein_gordon": "u", "spring": "y"},
}
HEADING = """# Gallery

Each of these is a file in `examples/`. To solve one and draw it:

```sh
pdec run examples/helmholtz.pde
pdec plot helmholtz.out --expr u -o helmholtz.png
```

`bench/gallery.py` writes this page.
"""


def find_used_modules(path: Path) -> set[str]:
    names = re.findall(r"^use (\w+)", path.read_text(), re.MULTILINE)
    return set(names).union(*(find_used_modules(ROOT / f"stdlib/{name}.pde") for name in names))


def solve_and_draw(options: argparse.Namespace, example: Path, expression: str | None) -> Json:
    machine = Machine(options.threads, len(CORES))
    threads = ["--threads", options.threads]
    limit = format_overrides({"solve.time_limit": options.time_limit} if options.time_limit else {})
    with tempfile.TemporaryDirectory() as directory:
        run = [options.pdec, "run", example, "-o", directory, "--json", *threads, *limit]
        summary = execute(run, machine).json
        large = Path(directory) / "large.png"
        drawn = ["--expr", expression] if expression else []
        execute([options.pdec, "plot", directory, *drawn, "-o", large, *threads], machine)
        picture = Image.open(large).convert("RGB")
    panels = round(picture.width / picture.height / 1.3) or 1
    picture.thumbnail((PICTURE_WIDTH * min(panels, 1.8), 420), Image.Resampling.LANCZOS)
    picture.save(PICTURES / f"{example.stem}.png", optimize=True)
    return summary


def format_outcome(summary: Json) -> str:
    errors = summary["errors"].items()
    facts = [
        f"The relative error of `{name}` is {format_scientific(it, 1)}." for name, it in errors
    ]
    for name, value in summary["unknowns"].items():
        facts.append(f"`{name}` = {value:.4g} ± {summary['standard_errors'][name]:.2g}.")
    if eigenvalues := summary.get("eigenvalues"):
        facts.append(f"The eigenvalues are {', '.join(f'{it:.8g}' for it in eigenvalues)}.")
    return " ".join([f"Status: `{summary['status']}`.", *facts])


def format_entry(example: Path, summary: Json) -> str:
    first, text = example.read_text().split("\n", 1)
    title = first.removeprefix("# ")
    return (
        f"\n### {title}\n\n[{example.name}](../examples/{example.name}). "
        f"{format_outcome(summary)}\n\n"
        f"```pde\n{text}```\n\n![{title}](pictures/{example.stem}.png)\n"
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("again", nargs="*", help="examples to solve even if unchanged, or `all`")
    parser.add_argument("--pdec", type=lambda it: Path(it).resolve(), default=ROOT / "build/pdec")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--time-limit", type=float, help="seconds for each, on a busy machine")
    options = parser.parse_args()
    PICTURES.mkdir(exist_ok=True)
    unlisted = set((ROOT / "examples").glob("*.pde"))
    used = set[str]().union(*map(find_used_modules, unlisted))
    modules = sorted(path.stem for path in (ROOT / "stdlib").glob("*.pde"))
    failures = [f"no example uses the module {name}" for name in modules if name not in used]
    page = HEADING
    for chapter, members in CHAPTERS.items():
        page += f"\n## {chapter}\n"
        for name, expression in members.items():
            example = ROOT / f"examples/{name}.pde"
            unlisted.discard(example)
            cache = Cache(BENCH / "cache", time.time() if {name, "all"} & {*options.again} else 0)
            summary = cache.get_or_measure(
                ["gallery", example.read_text(), expression],
                partial(solve_and_draw, options, example, expression),
            )
            print(f"{name}: {format_outcome(summary)}", flush=True)
            if summary["status"] not in ("converged", "finished"):
                failures.append(f"{name} did not converge: {summary['stopped']}")
            page += format_entry(example, summary)
    (ROOT / "docs/gallery.md").write_text(page)
    failures += [f"{example.name} is in no chapter" for example in sorted(unlisted)]
    sys.stderr.writelines(f"{failure}\n" for failure in failures)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

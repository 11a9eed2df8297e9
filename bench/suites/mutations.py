"""Mutates problems with known answers, and checks that `converged` still means right.

A sound case rescales the units, regroups the sets, or adds a small source with a known effect. It
must converge, to within ten times its estimate. An unsound case drops a condition or one of its
components, or adds one that contradicts the others. It must be refused.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness import CORES, Bench, Machine, RunError, Table, execute, format_scientific

MAX_UNDERESTIMATE = 10
ROUNDING_ERROR = 1e-13  # of the comparison itself
MAX_REFUSED_FRACTION = 0.02

SQUARE = "domain x in [0, L], y in [0, L]"
STRIP = "domain x in [0, L]\ntime t in [0, D]"
SIDES = ("x = 0", "x = L", "y = 0", "y = L")


@dataclass(frozen=True)
class Condition:
    """Components that are functions of the fields, and take their exact values on each set."""

    components: tuple[str, ...]
    sets: tuple[str, ...]


@dataclass(frozen=True)
class Problem:
    """X, Y and T are the coordinates without units, and dx, dy and dt differentiate by them."""

    name: str
    domain: str
    solutions: dict[str, str]
    equations: tuple[str, ...]
    conditions: tuple[Condition, ...]
    extra_lines: tuple[str, ...] = ()
    units: tuple[float, float, float] = (1, 1, 1)  # of length, duration and field

    def format_text(self) -> str:
        names = ", ".join(self.solutions)
        actual = ", ".join(f"{name}/S" for name in self.solutions)
        expected = ", ".join(f"{name}0" for name in self.solutions)
        length, duration, size = self.units
        lines = [f"param L = {length!r}, D = {duration!r}, S = {size!r}", self.domain]
        lines.append(f"field {names}")
        for axis, unit in (("x", "L"), ("y", "L"), ("t", "D")):
            if (
                f"{axis} in" in self.domain
                or f"({axis}," in self.domain
                or f", {axis})" in self.domain
            ):
                lines.append(f"let {axis.upper()} = {axis}/{unit}")
                lines.append(f"let d{axis}(f) = {unit}*diff(f, {axis})")
        for name, solution in self.solutions.items():
            lines += [f"let {name}0 = {solution}", f"exact {name} = S*{name}0"]
        terms = [(equation, "") for equation in self.equations]
        terms += [
            (component, " at " + where if where.startswith("t") else " on " + where)
            for condition in self.conditions
            for component in condition.components
            for where in condition.sets
        ]
        for index, (expression, where) in enumerate(terms):
            lines.append(f"let F{index}({names}) = {expression}")
            lines.append(f"F{index}({actual}) = F{index}({expected}){where}")
        return "\n".join([*lines, *self.extra_lines]) + "\n"


def create_problems() -> list[Problem]:
    plane = {"u": "exp(X/2)*sin(3*Y + 1) + X*Y"}
    pair = {**plane, "v": "cos(2*X - Y) + Y"}
    history = {"u": "exp(-T)*sin(3*X + 1) + X*cos(2*T)"}
    laplace = "dx(dx(u)) + dy(dy(u))"
    value, start = Condition(("u",), SIDES), Condition(("u",), ("t = 0",))
    ends = Condition(("u",), SIDES[:2])
    dilatation = "(dx(u) + dy(v))"
    return [
        Problem(
            "rod", "domain x in [0, L]", {"u": "sin(4*X + 1)"}, ("dx((1 + X)*dx(u)) - u",), (ends,)
        ),
        Problem(
            "beam",
            "domain x in [0, L]",
            {"u": "exp(X)*cos(3*X)"},
            ("dx(dx(dx(dx(u))))",),
            (Condition(("u", "dx(u)"), SIDES[:1]), Condition(("u", "dx(dx(u))"), SIDES[1:2])),
        ),
        Problem(
            "oscillator",
            "time t in [0, D]",
            {"u": "cos(9*T + 1)"},
            ("dt(dt(u)) + dt(u) + 30*u + u^3",),
            (Condition(("u", "dt(u)"), ("t = 0",)),),
        ),
        Problem("poisson", SQUARE, plane, (laplace,), (value,)),
        Problem(
            "convection",
            SQUARE,
            plane,
            (f"{laplace} - 4*dx(u)",),
            (Condition(("u",), SIDES[::2]), Condition(("L*dn(u) + u",), SIDES[1::2])),
        ),
        Problem("reaction", SQUARE, plane, (f"{laplace} - u^3",), (value,)),
        Problem(
            "perforated",
            "shape hole = disk((0.4*L, 0.55*L), 0.15*L)\n"
            "domain (x, y) in rect((0, 0), (L, L)) - hole",
            plane,
            (laplace,),
            (Condition(("u",), (*SIDES, "hole")),),
        ),
        Problem(
            "elasticity",
            SQUARE,
            pair,
            (f"{laplace} + 2*dx({dilatation})", f"dx(dx(v)) + dy(dy(v)) + 2*dy({dilatation})"),
            (Condition(("u", "v"), SIDES),),
        ),
        Problem("heat", STRIP, history, ("dt(u) - 0.3*dx(dx(u))",), (start, ends)),
        Problem("burgers", STRIP, history, ("dt(u) + u*dx(u) - 0.2*dx(dx(u))",), (start, ends)),
        Problem(
            "wave",
            STRIP,
            history,
            ("dt(dt(u)) - dx(dx(u))",),
            (Condition(("u", "dt(u)"), ("t = 0",)), ends),
        ),
        Problem(
            "transport", STRIP, history, ("dt(u) + dx(u)",), (start, Condition(("u",), SIDES[:1]))
        ),
    ]


def rescale_units(problem: Problem, rng: random.Random) -> Problem:
    length, duration, size = (float(f"{10 ** rng.uniform(-7, 7):.3g}") for _ in range(3))
    return replace(problem, units=(length, duration, size))


def regroup_sets(problem: Problem, rng: random.Random) -> Problem:
    conditions = []
    for condition in problem.conditions:
        sets = rng.sample(condition.sets, len(condition.sets))
        count = rng.randint(1, len(sets))
        conditions.append(replace(condition, sets=(" or ".join(sets[:count]), *sets[count:])))
    return replace(problem, conditions=tuple(rng.sample(conditions, len(conditions))))


def add_small_source(problem: Problem, rng: random.Random) -> Problem:
    """The solution gains the response to a narrow source, which reaches far beyond it."""
    width = f"{10 ** rng.uniform(-4, -2):.2g}"
    a, b = rng.uniform(0.65, 0.9), rng.uniform(0.1, 0.9)
    if "y" in problem.domain:
        response = f"0.1*log((X - {a:.3f})^2 + (Y - {b:.3f})^2 + {width}^2)"
    elif "time" in problem.domain:
        response = f"0.3*erf((T - {b:.3f})/{width})"
    else:
        response = f"(X - {b:.3f})*erf((X - {b:.3f})/{width})"
    return replace(
        problem, solutions={**problem.solutions, "u": f"{problem.solutions['u']} + {response}"}
    )


def drop_condition(problem: Problem, rng: random.Random) -> Problem:
    """Drops one component on one set."""
    conditions = [
        Condition((component,), (where,))
        for condition in problem.conditions
        for component in condition.components
        for where in condition.sets
    ]
    del conditions[rng.randrange(len(conditions))]
    return replace(problem, conditions=tuple(conditions))


def add_contradiction(problem: Problem, rng: random.Random) -> Problem:
    """Prescribes a wrong value or slope on a set that has its conditions."""
    where = rng.choice([where for condition in problem.conditions for where in condition.sets])
    offset = f"{10 ** rng.uniform(-1.3, 0):.2g}"
    slope = "dt" if where.startswith("t") else "L*dn"
    quantity = rng.choice(["", slope])
    line = f"{quantity}(u/S) = {quantity}(u0) + {offset} {'at' if slope == 'dt' else 'on'} {where}"
    return replace(problem, extra_lines=(line,))


SOUND_MUTATIONS = (rescale_units, regroup_sets, add_small_source)
UNSOUND_MUTATIONS = (drop_condition, add_contradiction)


def create_cases(count: int) -> Iterator[tuple[str, Problem, bool]]:
    problems, mutations = create_problems(), [*SOUND_MUTATIONS, *UNSOUND_MUTATIONS]
    for index in range(count):
        rng = random.Random(index)
        problem, mutate = problems[index % len(problems)], mutations[index % len(mutations)]
        if mutate is not rescale_units and rng.random() < 0.5:
            problem = rescale_units(problem, rng)
        yield (
            f"{index} {problem.name} {mutate.__name__}",
            mutate(problem, rng),
            mutate in SOUND_MUTATIONS,
        )


def grade_case(
    bench: Bench, options: argparse.Namespace, problem: Problem, is_sound: bool
) -> tuple[str, str]:
    """The outcome, and its details."""
    settings = dict(text.split("=", 1) for text in options.set)
    try:
        completed = execute(
            bench.command(bench.file(problem.format_text()), settings, 1), Machine(1, len(CORES))
        )
    except RunError as failure:
        return "failed", str(failure)
    estimate = completed.json["estimated_error"] or float("inf")
    error = format_scientific(completed.error)
    details = f"error {error}, {completed.seconds:.1f} s, {completed.json['stopped']}"
    if completed.json["status"] != "converged":
        return "sound but refused" if is_sound else "right", details
    if not is_sound:
        return "wrongly converged", details
    is_covered = completed.error <= MAX_UNDERESTIMATE * estimate + ROUNDING_ERROR
    return "right" if is_covered else "underestimated", details


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--count", type=int, default=300, help="of cases")
    parser.add_argument("--set", action="append", default=[], metavar="K=V", help="as in pdec run")
    parser.add_argument("--show", action="store_true", help="print the cases and do not solve them")


def run(bench: Bench, options: argparse.Namespace) -> bool:
    table = Table("Mutations that were not judged rightly", ["Case", "Outcome", "Details"])
    outcomes: Counter[str] = Counter()
    sound_count = 0
    for name, problem, is_sound in create_cases(options.count):
        if not bench.selects(name):
            continue
        if options.show:
            print(f"# {name}\n{problem.format_text()}")
            continue
        outcome, details = grade_case(bench, options, problem, is_sound)
        outcomes[outcome] += 1
        sound_count += is_sound
        if outcome != "right":
            table.row(name, outcome, details)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    print(f"\n# {outcomes.total()} cases, {sound_count} of them sound: {counts}.")
    refused_count = outcomes["sound but refused"]
    return (
        outcomes["right"] + refused_count == outcomes.total()
        and refused_count <= MAX_REFUSED_FRACTION * sound_count
    )

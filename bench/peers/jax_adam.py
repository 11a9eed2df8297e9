"""I-PINN under Adam in JAX, on the problems of workloads.py. All steps run in one compiled loop."""

import math
import statistics
import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax

from peers import serve
from peers.jax_networks import Array, Network, initial_layers

REPETITIONS = 5

# From the network, inner points and a batch of points for each condition, a loss for each kind.
Losses = Callable[[Network, Array, Array], list[Array]]


def mean_square(residuals: Array) -> Array:
    return jnp.sum(residuals**2) / len(residuals)


def project_to_faces(batches: Array, faces: list[tuple[int, float]]) -> Array:
    """Moves each batch to a face, which is an axis and a place along it."""
    pairs = zip(batches, faces, strict=True)
    return jnp.concatenate([batch.at[:, axis].set(position) for batch, (axis, position) in pairs])


def helmholtz(net: Network, inner: Array, outer: Array) -> list[Array]:
    u, laplacian = net.with_laplacian(inner, (1, 1))
    mode = jnp.sin(math.pi * inner[:, :1]) * jnp.sin(4 * math.pi * inner[:, 1:])
    boundary = net(project_to_faces(outer, [(0, -1), (0, 1), (1, -1), (1, 1)]))
    return [mean_square(laplacian + u - (1 - 17 * math.pi**2) * mode), 4 * mean_square(boundary)]


def klein_gordon(net: Network, inner: Array, outer: Array) -> list[Array]:
    def exact_solution(points: Array) -> Array:
        x, t = points[:, :1], points[:, 1:]
        return x * jnp.cos(5 * math.pi * t) + (x * t) ** 3

    x, t = inner[:, :1], inner[:, 1:]
    source = -25 * math.pi**2 * x * jnp.cos(5 * math.pi * t) + 6 * x * t * (x**2 - t**2)
    u, wave = net.with_laplacian(inner, (-1, 1))
    ends, start = (
        project_to_faces(outer[:2], [(0, 0), (0, 1)]),
        project_to_faces(outer[2:], [(1, 0)]),
    )
    first, rate = net.partials(start, [(0, 0), (0, 1)])
    return [
        mean_square(wave + u**3 - source - exact_solution(inner) ** 3),
        2 * mean_square(net(ends) - exact_solution(ends)),
        mean_square(first - start[:, :1]) + mean_square(rate),
    ]


def cavity(net: Network, inner: Array, outer: Array) -> list[Array]:
    """The outputs are the stream function and the pressure."""
    expected = [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2), (3, 0), (2, 1), (1, 2), (0, 3)]
    actual = net.partials(inner, expected)
    x, y, xx, xy, yy, xxx, xxy, xyy, yyy = (it[:, 0] for it in actual)
    along_x = y * xy - x * yy + actual[0][:, 1] - (xxy + yyy) / 100
    along_y = x * xy - y * xx + actual[1][:, 1] + (xxx + xyy) / 100
    boundary = project_to_faces(outer, [(1, 1), (0, 0), (0, 1), (1, 0)])
    psi_x, psi_y = (it[:, 0] for it in net.partials(boundary, expected[:2]))
    slip = mean_square(psi_y.at[: outer.shape[1]].add(-1)) + mean_square(psi_x)
    return [mean_square(along_x) + mean_square(along_y), 4 * slip]


def ode(order: int, net: Network, inner: Array, _: Array) -> list[Array]:
    u, derivative = net.partials(inner, [(0,), (order,)])
    return [mean_square(derivative + u - jnp.sin(inner)), mean_square(net(jnp.zeros((1, 1))))]


def poisson(net: Network, inner: Array, outer: Array) -> list[Array]:
    points, dimensions = outer[0], inner.shape[1]
    rows = np.arange(len(points))
    boundary = points.at[rows, rows // 2 % dimensions].set((rows % 2).astype(points.dtype))
    return [
        mean_square(net.with_laplacian(inner, (1,) * dimensions)[1] + 1),
        mean_square(net(boundary)),
    ]


def measure(
    problem: str,
    order: int,
    dimensions: int,
    depth: int,
    width: int,
    points: int,
    edge_points: int,
    precision: str,
    taylor: bool,
    seconds: float,
) -> dict[str, float]:
    start_time = time.perf_counter()
    jax.config.update("jax_enable_x64", precision == "f64")
    # The losses, the lower end of each coordinate, the outputs, conditions, kinds and bound.
    problems: dict[str, tuple[Losses, float, int, int, int, float]] = {
        "helmholtz": (helmholtz, -1, 1, 4, 2, 1e2),
        "klein_gordon": (klein_gordon, 0, 1, 3, 3, 1e6),
        "cavity": (cavity, 0, 2, 4, 2, 50),
        "ode": (partial(ode, order), 0, 1, 0, 2, 1e2),
        "poisson": (poisson, 0, 1, 1, 2, 1e2),
    }
    losses, low, outputs, conditions, kinds, bound = problems[problem]

    def loss(trained: Array, step: Array) -> Array:
        key = jax.random.fold_in(jax.random.key(0), step)
        drawn = jax.random.uniform(key, (points + conditions * edge_points, dimensions), minval=low)
        outer = drawn[points:].reshape(conditions, edge_points, dimensions)
        net = Network(trained["layers"], True, taylor, (low + 1) / 2, (1 - low) / math.sqrt(12))
        variances = trained["s"] ** 2 + 1 / bound
        by_kind = jnp.stack(losses(net, drawn[:points], outer))
        return jnp.sum(by_kind / variances + jnp.log(variances))

    rate = optax.exponential_decay(9e-4, 1000, 0.9, staircase=True)
    parts = {"layers": optax.adam(rate), "s": optax.adam(1e-3)}
    adam = optax.multi_transform(parts, {name: name for name in parts})

    def advance(step: Array, state: Array) -> Array:
        updates, moments = adam.update(jax.grad(loss)(state[0], step), state[1])
        return optax.apply_updates(state[0], updates), moments

    shapes = [(dimensions, width)] * 3 + [(width, width)] * (depth - 1) + [(width, outputs)]
    trained = {"layers": initial_layers(shapes, seed=0), "s": jnp.asarray(np.ones(kinds))}
    state, step_count = (trained, jax.jit(adam.init)(trained)), 0
    train = jax.jit(lambda state, first, last: jax.lax.fori_loop(first, last, advance, state))

    def time_steps(steps: int) -> float:
        nonlocal state, step_count
        start = time.perf_counter()
        state = jax.block_until_ready(train(state, step_count, step_count + steps))
        step_count += steps
        return (time.perf_counter() - start) / steps

    time_steps(1)
    first_step_seconds = time.perf_counter() - start_time
    steps = math.ceil(seconds / REPETITIONS / time_steps(3))
    return {
        "step_seconds": statistics.median(time_steps(steps) for _ in range(REPETITIONS)),
        "first_step_seconds": first_step_seconds,
    }


if __name__ == "__main__":
    serve(measure)

"""Gauss-Newton in jitted JAX, with the settings of github.com/HicrestLaboratory/JAX-NG.

They are float64, tanh 4 x 30 with 2,000 + 500 new points a step (4 x 50 and 400 + 100 for
Kovasznay), unweighted residuals, Cholesky on the smaller side, a damping of 1e-12 of the diagonal,
and a line search over 16 halvings. As in its own example, Helmholtz's network reads sines and
cosines of the solution's period, and starts with zero biases. pdec is given no such hint.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

from peers import serve
from peers.classic import CLASSIC, REYNOLDS, VISCOSITY, AccuracyTimer
from peers.jax_networks import Array, ForwardLaplacian, Network, initial_layers

DAMPING = 1e-12
HALVINGS = 16


def periodic_features(points: Array) -> Array:
    return jnp.hstack([jnp.sin(math.pi * points), jnp.cos(math.pi * points)])


def helmholtz(net: Network, points: Array) -> Array:
    inputs = periodic_features(points)
    derivatives = math.pi * np.tile(np.eye(2), 2)[:, None] * periodic_features(points + 0.5)
    u, _, laplacian = net.propagate(
        ForwardLaplacian((1, 1)), [inputs, derivatives, -(math.pi**2) * inputs]
    )
    mode = jnp.sin(math.pi * points[:, :1]) * jnp.sin(4 * math.pi * points[:, 1:])
    return laplacian + u - (1 - 17 * math.pi**2) * mode


def burgers(net: Network, points: Array) -> Array:
    u, u_x, u_t, u_xx = net.partials(points, [(0, 0), (1, 0), (0, 1), (2, 0)])
    return u_t + u * u_x - VISCOSITY * u_xx


def kovasznay(net: Network, points: Array) -> Array:
    tangents = [points, np.eye(2)[:, None], np.zeros((1, 2))]
    fields, (along_x, along_y), laplacian = net.propagate(ForwardLaplacian((1, 1)), tangents)
    transport = fields[:, :1] * along_x + fields[:, 1:2] * along_y - laplacian / REYNOLDS
    u, v = transport[:, 0] + along_x[:, 2], transport[:, 1] + along_y[:, 2]
    return jnp.stack([u, v, along_x[:, 0] + along_y[:, 1]], axis=1)


# The residuals, the points inside and on the boundary, and the sides that have conditions.
SETTINGS = {
    "helmholtz": (helmholtz, 2000, 500, 4),
    "burgers": (burgers, 2000, 500, 3),
    "kovasznay": (kovasznay, 400, 100, 4),
}


def newton_direction(jacobian: Array, residuals: Array) -> Array:
    def solve(gram: Array, right: Array) -> Array:
        factor = jax.scipy.linalg.cho_factor(gram + DAMPING * jnp.diag(jnp.diag(gram)))
        return jax.scipy.linalg.cho_solve(factor, right)

    if len(jacobian) < jacobian.shape[1]:
        return solve(jacobian @ jacobian.T, residuals) @ jacobian
    return solve(jacobian.T @ jacobian, residuals @ jacobian)


def measure(name: str, goals: Sequence[float], timeout: float, seed: int) -> dict[str, object]:
    jax.config.update("jax_enable_x64", True)
    problem, (equation, inner_count, outer_count, sides) = CLASSIC[name], SETTINGS[name]
    timer = AccuracyTimer(problem, goals, timeout)
    embed, inputs = (periodic_features, 4) if equation is helmholtz else (jnp.asarray, 2)
    shapes = list(pairwise([inputs, *[problem.width] * 4, problem.outputs]))
    weights, unravel = ravel_pytree(initial_layers(shapes, seed, biased=name != "helmholtz"))

    def network(layers: Array) -> Network:
        return Network(layers, gated=False, taylor=True)

    def interior_residuals(layers: Array, points: Array) -> Array:
        return equation(network(layers), points).ravel()

    def boundary_residuals(layers: Array, rows: Array) -> Array:
        """A row is a point, then the boundary values there."""
        actual = network(layers)(embed(rows[:, :2]))[:, : rows.shape[1] - 2]
        return (actual - rows[:, 2:]).ravel()

    def step(weights: Array, inner: Array, outer: Array) -> Array:
        parts = ((interior_residuals, inner), (boundary_residuals, outer))

        def residuals(weights: Array) -> Array:
            return jnp.concatenate([part(unravel(weights), rows) for part, rows in parts])

        def block(part: Callable[[Array, Array], Array], row: Array) -> Array:
            derivatives = jax.tree.leaves(jax.jacrev(part)(unravel(weights), row[None]))
            return jnp.hstack(
                [derivative.reshape(len(derivative), -1) for derivative in derivatives]
            )

        blocks = [jax.vmap(partial(block, part))(rows) for part, rows in parts]
        jacobian = jnp.concatenate([it.reshape(-1, len(weights)) for it in blocks])
        direction = newton_direction(jacobian, residuals(weights))
        candidates = weights - 0.5 ** jnp.arange(HALVINGS)[:, None] * direction
        losses = jax.lax.map(lambda candidate: jnp.sum(residuals(candidate) ** 2), candidates)
        return jnp.where(jnp.isfinite(direction).all(), candidates[jnp.nanargmin(losses)], weights)

    advance, predict = (
        jax.jit(step),
        jax.jit(lambda weights, points: network(unravel(weights))(embed(points))),
    )
    random = np.random.default_rng(seed)
    rows = np.arange(outer_count)
    axes, far = np.divmod(rows % sides, 2)
    while timer.should_continue(lambda points: predict(weights, points)):  # noqa: B023
        samples = random.uniform(problem.low, problem.high, (outer_count + inner_count, 2))
        outer, inner = samples[:outer_count], samples[outer_count:]
        outer[rows, axes] = np.array([problem.low, problem.high])[far, axes]
        expected = np.hstack([outer, problem.conditions(outer)])
        weights = jax.block_until_ready(advance(weights, inner, expected))
    return timer.result()


if __name__ == "__main__":
    serve(measure)

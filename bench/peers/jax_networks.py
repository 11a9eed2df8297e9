"""tanh networks in JAX, with two ways to take their derivatives: nested jvps, and Taylor mode."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, Protocol, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

Array: TypeAlias = Any
Layer = tuple[Array, Array]
Orders = tuple[int, ...]  # of a derivative, along each coordinate
Channels = list[Array]  # the value, then derivatives


def initial_layers(
    shapes: Sequence[tuple[int, int]], seed: int, biased: bool = False
) -> list[Layer]:
    """Xavier normal weights, and biases that are drawn likewise or are zero."""
    random = np.random.default_rng(seed)
    samples = [random.normal(0, math.sqrt(2 / (m + n)), (m + 1, n)) for m, n in shapes]
    return [(jnp.asarray(rows[:-1]), jnp.asarray(rows[-1] * biased)) for rows in samples]


class Rules(Protocol):
    def apply_matrix(self, a: Channels, weights: Array) -> Channels: ...
    def tanh(self, z: Channels) -> Channels: ...
    def multiply(self, a: Channels, b: Channels) -> Channels: ...


def list_lower_orders(orders: Orders) -> list[Orders]:
    return list(product(*(range(order + 1) for order in orders)))


class Partials:
    """A channel for each required derivative, and for those that it is made from."""

    def __init__(self, requested: Sequence[Orders]) -> None:
        self.orders = sorted({lower for orders in requested for lower in list_lower_orders(orders)})

    def leibniz(self, orders: Orders, a: dict[Orders, Array], b: dict[Orders, Array]) -> Array:
        return sum(
            math.prod(map(math.comb, orders, part)) * a[part] * b[tuple(np.subtract(orders, part))]
            for part in list_lower_orders(orders)
        )

    def by_order(self, channels: Channels) -> dict[Orders, Array]:
        return dict(zip(self.orders, channels, strict=True))

    def apply_matrix(self, a: Channels, weights: Array) -> Channels:
        """One matrix product for all channels, but for the inputs, whose slopes are one row."""
        if len(a) == 1 or a[0].shape != a[1].shape:
            return [channel @ weights for channel in a]
        return list(jnp.split(jnp.concatenate(a) @ weights, len(a)))

    def tanh(self, z: Channels) -> Channels:
        """Differentiates t' = (1 - t^2) z'."""
        zero, inner = self.orders[0], self.by_order(z)
        t = {zero: jnp.tanh(z[0])}
        derivative = {zero: 1 - t[zero] ** 2}
        for orders in self.orders[1:]:
            along = np.eye(len(orders), dtype=int)[np.argmax(orders)]
            rest = tuple(orders - along)
            shifted = {part: inner[tuple(part + along)] for part in list_lower_orders(rest)}
            t[orders] = self.leibniz(rest, derivative, shifted)
            derivative[orders] = -self.leibniz(orders, t, t)
        return list(t.values())

    def multiply(self, a: Channels, b: Channels) -> Channels:
        return [self.leibniz(orders, self.by_order(a), self.by_order(b)) for orders in self.orders]


@dataclass(frozen=True)
class ForwardLaplacian:
    """Three channels: the value, the gradient, and a signed sum of the second derivatives."""

    signs: Sequence[float]

    def inner(self, a: Array, b: Array) -> Array:
        if len(self.signs) > 3:
            return jnp.sum(np.reshape(self.signs, (-1, 1, 1)) * a * b, axis=0)
        return sum(sign * a[axis] * b[axis] for axis, sign in enumerate(self.signs))

    def apply_matrix(self, a: Channels, weights: Array) -> Channels:
        return [channel @ weights for channel in a]

    def tanh(self, z: Channels) -> Channels:
        t = jnp.tanh(z[0])
        derivative = 1 - t**2
        return [t, derivative * z[1], derivative * (z[2] - 2 * t * self.inner(z[1], z[1]))]

    def multiply(self, a: Channels, b: Channels) -> Channels:
        second = a[2] * b[0] + 2 * self.inner(a[1], b[1]) + a[0] * b[2]
        return [a[0] * b[0], a[1] * b[0] + a[0] * b[1], second]


@dataclass(frozen=True)
class Network:
    """A gated network's first two layers are its gates. Points are rows."""

    layers: Sequence[Layer]
    gated: bool
    taylor: bool
    centre: float = 0
    scale: float = 1

    def propagate(self, rules: Rules, inputs: Channels) -> Channels:
        def linear(a: Channels, layer: Layer) -> Channels:
            value, *derivatives = rules.apply_matrix(a, layer[0])
            return [value + layer[1], *derivatives]

        a = [(inputs[0] - self.centre) / self.scale, *(it / self.scale for it in inputs[1:])]
        gates = [rules.tanh(linear(a, layer)) for layer in self.layers[: 2 * self.gated]]
        for layer in self.layers[len(gates) : -1]:
            a = rules.tanh(linear(a, layer))
            if gates:
                mixed = rules.multiply(a, [v - u for u, v in zip(*gates, strict=True)])
                a = [u + it for u, it in zip(gates[0], mixed, strict=True)]
        return linear(a, self.layers[-1])

    def __call__(self, points: Array) -> Array:
        return self.propagate(Partials([(0,)]), [points])[0]

    def partials(self, points: Array, requested: Sequence[Orders]) -> list[Array]:
        if not self.taylor:
            actual: dict[Orders, Array] = {}
            for orders in sorted(requested, key=sum, reverse=True):
                if orders not in actual:
                    actual = nested_jvps(self, orders)(points) | actual
            return [actual[orders] for orders in requested]
        rules = Partials(requested)
        tangents = [np.array([it], points.dtype) * (sum(it) == 1) for it in rules.orders[1:]]
        actual = rules.by_order(self.propagate(rules, [points, *tangents]))
        return [actual[orders] for orders in requested]

    def with_laplacian(self, points: Array, signs: Sequence[float]) -> tuple[Array, Array]:
        """The value, and the sum of the second derivatives times their signs."""
        unit = np.eye(len(signs), dtype=points.dtype)
        if self.taylor:
            tangents = [points, unit[:, None], 0 * unit[:1]]
            value, _, laplacian = self.propagate(ForwardLaplacian(signs), tangents)
            return value, laplacian
        seconds = [tuple(2 * int(it) for it in row) for row in unit]
        value, *parts = self.partials(points, [(0,) * len(signs), *seconds])
        return value, sum(sign * part for sign, part in zip(signs, parts, strict=True))


def nested_jvps(
    function: Callable[[Array], Array], orders: Orders
) -> Callable[[Array], dict[Orders, Array]]:
    """A function that gives this derivative, and every lower one that comes with it."""
    if not any(orders):
        return lambda points: {orders: function(points)}
    along = np.eye(len(orders), dtype=int)[np.argmax(orders)]
    lower = nested_jvps(function, tuple(map(int, orders - along)))

    def derivatives(points: Array) -> dict[Orders, Array]:
        direction = jnp.broadcast_to(along.astype(points.dtype), points.shape)
        values, tangents = jax.jvp(lower, (points,), (direction,))
        return {tuple(map(int, key + along)): it for key, it in tangents.items()} | dict(values)

    return derivatives

"""Times one model of one field, as a shared object and under JAX's jit, on the same points."""

import ctypes
import json
import timeit
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from safetensors import safe_open

from peers import serve
from peers.jax_networks import Array

REPETITIONS = 5
SINGLE_CALLS = 20000


def measure_seconds(call: Callable[[], object], number: int = 1) -> float:
    call()
    return min(timeit.repeat(call, number=number, repeat=REPETITIONS)) / number


def jax_field(model: str, dtype: str) -> Callable[[Array], Array]:
    """The network of the model file, as docs/model-format.md describes it."""
    with safe_open(model, "np") as file:  # type: ignore[no-untyped-call, unused-ignore]
        names = file.keys()
        tensors = {name: file.get_tensor(name).astype(dtype) for name in names}
        network = json.loads(file.metadata()["solution"])["architecture"]
    activation = getattr(jnp, network["activation"])
    offset, scale = tensors["window0.scalings"].T

    def layer(name: str, a: Array) -> Array:
        stem = f"window0.network0.{name}"
        return a @ tensors[f"{stem}.weight"] + tensors[f"{stem}.bias"]

    def field(points: Array) -> Array:
        a = (points - offset[:-1]) / scale[:-1]
        gated = network["kind"] == "gated"
        gates = [activation(layer(name, a)) for name in ("gate_u", "gate_v") if gated]
        for i in range(network["depth"]):
            a = activation(layer(f"hidden{i}", a))
            if gated:
                a = gates[0] + a * (gates[1] - gates[0])
        return offset[-1] + scale[-1] * layer("output", a)[:, 0]

    return field


def measure(model: str, library: str, count: int, with_gradient: bool) -> dict[str, float]:
    jax.config.update("jax_enable_x64", True)
    points = np.random.default_rng(1).uniform(size=(count, 2))
    values, gradient = np.empty(count), np.empty_like(points)
    evaluate = ctypes.CDLL(library).model_eval
    arrays = [ctypes.c_void_p(it.ctypes.data) for it in (points, values, gradient)]
    arguments = [*arrays[:2], arrays[2] if with_gradient else None]
    result = {
        "one": measure_seconds(partial(evaluate, ctypes.c_size_t(1), *arguments), SINGLE_CALLS),
        "pdec": measure_seconds(partial(evaluate, ctypes.c_size_t(count), *arguments)),
    }

    def time_jax(dtype: str) -> float:
        field = jax_field(model, dtype)

        def outputs(at: Array) -> list[Array]:
            actual, pull_back = jax.vjp(field, at)
            return [actual, *pull_back(jnp.ones_like(actual))] if with_gradient else [actual]

        jitted = jax.jit(outputs)
        inputs = jnp.asarray(points, dtype)
        tolerance = 1e4 * np.finfo(dtype).eps
        for peer_value, pdec_value in zip(jitted(inputs), (values, gradient), strict=False):
            np.testing.assert_allclose(
                peer_value, pdec_value, rtol=0, atol=tolerance * abs(pdec_value).max()
            )
        return measure_seconds(lambda: jax.block_until_ready(jitted(inputs)))

    return result | {dtype: time_jax(dtype) for dtype in ("float64", "float32")}


if __name__ == "__main__":
    serve(measure)

"""DeepXDE on PyTorch: Adam, then L-BFGS, in its default float32.

The networks, point densities and Adam steps are those of DeepXDE's own examples
Helmholtz_Dirichlet_2d.py, Burgers.py and Kovasznay_flow.py.
"""

import contextlib
import io
import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from peers import serve
from peers.classic import CLASSIC, REYNOLDS, VISCOSITY, AccuracyTimer

os.environ["DDE_BACKEND"] = "pytorch"
import deepxde as dde
import torch

Tensor: TypeAlias = Any

STEPS_BETWEEN_ERRORS = 100


def first_derivative(fields: Tensor, points: Tensor, field: int, axis: int) -> Tensor:
    return dde.grad.jacobian(fields, points, i=field, j=axis)


def second_derivative(fields: Tensor, points: Tensor, field: int, axis: int) -> Tensor:
    return dde.grad.hessian(fields, points, component=field, i=axis, j=axis)


def helmholtz(points: Tensor, u: Tensor) -> Tensor:
    mode = torch.sin(math.pi * points[:, :1]) * torch.sin(4 * math.pi * points[:, 1:])
    return (
        second_derivative(u, points, 0, 0)
        + second_derivative(u, points, 0, 1)
        + u
        - (1 - 17 * math.pi**2) * mode
    )


def burgers(points: Tensor, u: Tensor) -> Tensor:
    return (
        first_derivative(u, points, 0, 1)
        + u * first_derivative(u, points, 0, 0)
        - VISCOSITY * second_derivative(u, points, 0, 0)
    )


def kovasznay(points: Tensor, fields: Tensor) -> list[Tensor]:
    def momentum(field: int) -> Tensor:
        return first_derivative(fields, points, 2, field) + sum(
            fields[:, axis : axis + 1] * first_derivative(fields, points, field, axis)
            - second_derivative(fields, points, field, axis) / REYNOLDS
            for axis in (0, 1)
        )

    return [
        momentum(0),
        momentum(1),
        first_derivative(fields, points, 0, 0) + first_derivative(fields, points, 1, 1),
    ]


@dataclass(frozen=True)
class Example:
    residuals: Callable[[Tensor, Tensor], Tensor]
    hidden_widths: Sequence[int]
    activation: str
    interior_points: int
    boundary_points: int  # 0 where the network's form satisfies the conditions
    adam_steps: int


EXAMPLES = {
    "helmholtz": Example(helmholtz, [150] * 3, "sin", 1600, 0, 5000),
    "burgers": Example(burgers, [20] * 3, "tanh", 2540, 320, 15000),
    "kovasznay": Example(kovasznay, [50] * 4, "tanh", 2601, 400, 30000),
}


class ErrorCallback(dde.callbacks.Callback):  # type: ignore[misc]
    def __init__(self, timer: AccuracyTimer) -> None:
        super().__init__()
        self.timer, self.should_continue = timer, True

    def on_epoch_end(self) -> None:
        if self.model.opt_name != "adam" or self.model.train_state.step % STEPS_BETWEEN_ERRORS == 0:
            self.should_continue = self.timer.should_continue(self.model.predict)
            self.model.stop_training = not self.should_continue


def create_model(name: str) -> dde.Model:
    problem, example = CLASSIC[name], EXAMPLES[name]
    box = dde.geometry.Rectangle(problem.low, problem.high)
    widths = [2, *example.hidden_widths, problem.outputs]
    initialiser = "Glorot uniform" if example.activation == "sin" else "Glorot normal"
    network = dde.nn.FNN(widths, example.activation, initialiser)
    conditions = []
    if example.boundary_points:
        points = box.random_boundary_points(example.boundary_points, "Hammersley")
        if name == "burgers":
            points = points[points[:, 1] < problem.high[1]]
        values = problem.conditions(points)
        conditions = [
            dde.icbc.PointSetBC(points, values[:, [i]], i) for i in range(values.shape[1])
        ]
    else:
        network.apply_output_transform(lambda x, u: (1 - x[:, :1] ** 2) * (1 - x[:, 1:] ** 2) * u)
    data = dde.data.PDE(box, example.residuals, conditions, example.interior_points)
    return dde.Model(data, network)


def train(name: str, timer: AccuracyTimer) -> None:
    model, callback = create_model(name), ErrorCallback(timer)
    model.compile("adam", lr=1e-3)
    model.train(EXAMPLES[name].adam_steps, callbacks=[callback])
    if callback.should_continue:
        dde.optimizers.set_LBFGS_options(gtol=0, maxiter=10**6)
        dde.optimizers.LBFGS_options.update(
            iter_per_step=STEPS_BETWEEN_ERRORS, fun_per_step=2 * STEPS_BETWEEN_ERRORS
        )
        model.compile("L-BFGS")
        model.train(callbacks=[callback])


def measure(name: str, goals: Sequence[float], timeout: float, seed: int) -> dict[str, object]:
    with contextlib.redirect_stdout(io.StringIO()):
        dde.config.set_random_seed(seed)
        timer = AccuracyTimer(CLASSIC[name], goals, timeout)
        train(name, timer)
    return timer.result()


if __name__ == "__main__":
    serve(measure)

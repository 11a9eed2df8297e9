"""The time that NumPy takes to read a CSV file."""

import timeit

import numpy as np

from peers import serve


def measure(path: str) -> dict[str, float]:
    return {"seconds": timeit.timeit(lambda: np.loadtxt(path, delimiter=",", skiprows=1), number=1)}


if __name__ == "__main__":
    serve(measure)

"""The rate of NumPy's matrix product, with the OpenBLAS kernel that is asked for."""

import os
import timeit

from peers import serve

SIZE = 1920


def measure(precision: str, kernel: str | None) -> dict[str, float]:
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    if kernel:
        os.environ["OPENBLAS_CORETYPE"] = kernel
    import numpy as np  # OpenBLAS chooses its kernel as it loads

    a, b, product = np.random.default_rng(0).random((3, SIZE, SIZE)).astype("float" + precision[1:])
    seconds = min(timeit.repeat(lambda: np.matmul(a, b, out=product), number=1, repeat=6))
    return {"rate": 2 * SIZE**3 / seconds}


if __name__ == "__main__":
    serve(measure)

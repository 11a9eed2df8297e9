"""Reads a trained model from Python. Pass it the libslab.so that evaluate.c uses."""

import ctypes
import json
import sys
from pathlib import Path

slab = ctypes.CDLL(str(Path(sys.argv[1]).resolve()))
slab.slab_describe.restype = ctypes.c_char_p
slab.slab_eval.argtypes = [ctypes.c_size_t] + 3 * [ctypes.POINTER(ctypes.c_double)]

(field,) = json.loads(slab.slab_describe())["fields"]
points = (ctypes.c_double * 5)(0, 0.25, 0.5, 0.75, 1)
values = (ctypes.c_double * 5)()
if code := slab.slab_eval(len(points), points, values, None):
    sys.exit(f"slab_eval failed with code {code}")
for x, value in zip(points, values, strict=True):
    print(f"{field}({x:g}) = {value:.5f}")

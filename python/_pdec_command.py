"""The wheel's `pdec` script. It is outside the package, so that it does not import NumPy."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    # Python ignores SIGPIPE, and exec would pass that on.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(Path(__file__).parent / "pdec/pdec", ["pdec", *sys.argv[1:]])

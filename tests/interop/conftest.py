"""Where the tests find the project. CTest names the build directory in PDEC_BUILD_DIR."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def source_dir() -> Path:
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def build_dir(source_dir: Path) -> Path:
    return Path(os.environ.get("PDEC_BUILD_DIR", source_dir / "build")).resolve()


@pytest.fixture(scope="session")
def pdec(build_dir: Path) -> Path:
    return build_dir / "pdec"

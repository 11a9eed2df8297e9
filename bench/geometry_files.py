"""Writes geometry files of any size."""

import math
import struct
from pathlib import Path

Point = tuple[float, float, float]


def write_tube(directory: Path, triangle_count: int) -> None:
    """Writes tube.stl, with five times as many segments as each of its faces has rows."""
    row_count = round(math.sqrt(triangle_count / 40))
    segment_count = 5 * row_count
    corners = [(1.0, 0.0), (1.0, 1.0), (0.5, 1.0), (0.5, 0.0), (1.0, 0.0)]

    def get_point(segment: int, row: int) -> Point:
        side, step = divmod(row % (4 * row_count), row_count)
        radius, z = (
            a + (b - a) * step / row_count for a, b in zip(*corners[side : side + 2], strict=True)
        )
        angle = 2 * math.pi * (segment % segment_count) / segment_count
        return radius * math.cos(angle), radius * math.sin(angle), z

    records = [
        struct.pack("<12x9f2x", *get_point(i, j), *get_point(*second), *get_point(*third))
        for i in range(segment_count)
        for j in range(4 * row_count)
        for second, third in (((i + 1, j), (i + 1, j + 1)), ((i + 1, j + 1), (i, j + 1)))
    ]
    (directory / "tube.stl").write_bytes(struct.pack("<80xI", len(records)) + b"".join(records))


def write_outline(directory: Path, vertex_count: int) -> None:
    """Writes outline.dat, a curve with three lobes."""
    angles = (2 * math.pi * i / vertex_count for i in range(vertex_count))
    points = ((1 + 0.2 * math.cos(3 * it), it) for it in angles)
    (directory / "outline.dat").write_text(
        "".join(f"{r * math.cos(it)} {r * math.sin(it)}\n" for r, it in points)
    )

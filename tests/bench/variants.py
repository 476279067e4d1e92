"""Copies of a problem that are as hard as the original, or a known amount larger."""

import csv
import random
import re
from collections.abc import Callable
from pathlib import Path

Row = dict[str, str]


def read_rows(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [
            {name.strip().lower(): text for name, text in row.items() if name}
            for row in csv.DictReader(file)
        ]


def write_rows(path: Path, rows: list[Row]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


def extent(rows: list[Row]) -> tuple[int, int]:
    if not rows or not {"lower", "upper"} <= rows[0].keys():
        raise ValueError("to be reversed or tiled, it needs rows, and columns lower and upper")
    return min(int(row["lower"]) for row in rows), max(int(row["upper"]) for row in rows)


def move(row: Row, new_step: Callable[[int], int]) -> Row:
    def span(*ends: str) -> list[int]:
        return sorted(new_step(int(end)) for end in ends)

    lower, upper = span(row["lower"], row["upper"])
    moved = row | {"lower": str(lower), "upper": str(upper)}
    if row.get("gaps"):
        gaps = sorted(span(*ends) for ends in re.findall(r"(\d+)-(\d+)", row["gaps"]))
        moved["gaps"] = " ".join(f"{first}-{end}" for first, end in gaps)
    return moved


def reverse(rows: list[Row]) -> list[Row]:
    first, end = extent(rows)
    return [move(row, lambda step: first + end - step) for row in rows]


def shuffle(rows: list[Row], seed: int) -> list[Row]:
    return random.Random(seed).sample(rows, len(rows))


def tile(rows: list[Row], copies: int) -> list[Row]:
    """Each copy starts half the problem's length after the one before."""
    first, end = extent(rows)
    shifts = [copy * ((end - first) // 2) for copy in range(copies)]
    tiled = [move(row, shift.__add__) for shift in shifts for row in rows]
    for index, row in enumerate(tiled):
        if "id" in row:
            row["id"] = str(index)
    return tiled

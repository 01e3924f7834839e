"""Converts CAST-ASD and Mimi from their makers' files."""

from pathlib import Path

from floorcast.asd.cast import VARIANTS
from floorcast_lab.published.checkpoints import read_cast, read_mimi
from floorcast_lab.published.save import save_step


def convert(name: str, source: Path, folder: Path) -> None:
    step = read_mimi(source) if name == "mimi" else read_cast(source, VARIANTS[name].window)
    save_step(step, folder)

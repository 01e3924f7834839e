"""Reads RTTM, the usual format for who spoke when."""

import codecs
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from floorcast.errors import FloorcastError


@dataclass(frozen=True, slots=True)
class Segment:
    speaker: str
    start: float
    end: float


def read_rttm(path: Path) -> dict[str, list[Segment]]:
    """Each recording's SPEAKER lines. An empty file is one silent recording, named like itself."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise FloorcastError(f"cannot read {path}: {error.strerror}") from error
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Names only have to stay distinct, so bytes in some other encoding are kept as they are.
    text = raw.decode("utf-16") if wide else raw.decode("utf-8-sig", "backslashreplace")
    recordings = defaultdict(list)
    for number, line in enumerate(text.splitlines(), 1):
        fields = line.split()
        if not fields or fields[0].upper() != "SPEAKER":
            continue
        try:
            _, name, _, start, duration, _, _, speaker, *rest = fields
            begin, length = float(start), float(duration)
            if length < 0 or not math.isfinite(begin + length):
                raise ValueError
        except ValueError:
            raise FloorcastError(
                f"{path}, line {number}: expected SPEAKER FILE 1 START DURATION <NA> <NA> NAME"
            ) from None
        # Words before the two closing fields belong to a name with spaces.
        recordings[name].append(Segment(" ".join([speaker, *rest[:-2]]), begin, begin + length))
    if not recordings and any(
        line.split()[0][0] not in ";#" for line in filter(str.strip, text.splitlines())
    ):
        raise FloorcastError(f"{path} has no SPEAKER lines")
    return recordings or {path.stem: []}

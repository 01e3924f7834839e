"""What a gate does to each turn of a labelled scene."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from floorcast.floor.gate import Gate, GateOptions
from floorcast.scores import VoiceScores
from floorcast.units import HOP_SECONDS

Mask = NDArray[np.bool_]
Turn = tuple[int, int, bool]
"""The first hop, the hop after the last, and whether the turn is the user's."""

_AUDIBLE_HOPS = 20


@dataclass(frozen=True)
class Gated:
    """One row a hop."""

    passed: Mask
    held: NDArray[np.float64]
    """Seconds from the hop's arrival to its release."""


@dataclass(frozen=True)
class SceneTurns:
    user_hops: int
    user_hops_zeroed: int
    bystander_through: list[bool]
    """For each turn that no speech of the user overlaps: did 200 ms or more of it pass?"""
    holds: list[float]
    """For each turn of the user, the longest that any of its speech waited."""


@dataclass(frozen=True)
class TurnFigures:
    """A figure is NaN where the scenes have nothing to measure it on."""

    zeroed: float
    through: float
    hold_p90: float


def run_gate(scores: VoiceScores, options: GateOptions | None = None, chunk: int = 5) -> Gated:
    """Gates a whole recording, `chunk` hops at a time as a session's 50 ms frames arrive."""
    gate = Gate(options or GateOptions())
    passed: list[bool] = []
    released: list[int] = []
    for step, start in enumerate(range(0, len(scores), chunk)):
        part = slice(start, start + chunk)
        passed += gate.update(
            VoiceScores(scores.speech[part], scores.target[part], scores.level[part])
        )
        released += [step] * (len(passed) - len(released))
    passed += gate.close()
    released += [len(scores) // chunk] * (len(passed) - len(released))
    # A frame leaves whole, with its last hop.
    hops = np.arange(len(scores))
    last = np.minimum(hops // chunk * chunk + chunk - 1, len(scores) - 1)
    waited = np.array(released)[last] - hops // chunk
    return Gated(np.array(passed, dtype=bool), waited * chunk * HOP_SECONDS)


def measure_scene(gated: Gated, user: Mask, others: Mask, turns: Iterable[Turn]) -> SceneTurns:
    """`user` and `others` say who speaks in each hop."""
    through, holds = [], []
    for start, end, is_user in turns:
        span = slice(start, end)
        if is_user and user[span].any():
            holds.append(float(gated.held[span][user[span]].max()))
        elif not is_user and not user[span].any() and others[span].sum() >= _AUDIBLE_HOPS:
            through.append(bool((gated.passed[span] & others[span]).sum() >= _AUDIBLE_HOPS))
    return SceneTurns(int(user.sum()), int((user & ~gated.passed).sum()), through, holds)


def pool(scenes: Sequence[SceneTurns]) -> TurnFigures:
    user_hops = sum(scene.user_hops for scene in scenes)
    through = [turn for scene in scenes for turn in scene.bystander_through]
    holds = [hold for scene in scenes for hold in scene.holds]
    return TurnFigures(
        zeroed=sum(scene.user_hops_zeroed for scene in scenes) / user_hops if user_hops else np.nan,
        through=float(np.mean(through)) if through else np.nan,
        hold_p90=float(np.percentile(holds, 90)) if holds else np.nan,
    )

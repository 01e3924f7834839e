"""Frames that wait for the gate's verdict."""

from collections import deque
from collections.abc import Callable

from floorcast.floor.gate import Gate, GateOptions
from floorcast.scores import VoiceScores

from .frame_scorer import ScoredFrame
from .gap_watch import GapWatch

# Held audio is decided when no frame has come for this long.
_FRAME_GAP = 0.3


class HeldFrames:
    """Calls `on_verdicts` once for each frame, in order: True for each hop of it that passes."""

    def __init__(
        self,
        options: GateOptions,
        on_its_way: Callable[[], bool],
        on_verdicts: Callable[[ScoredFrame, list[bool]], None],
    ) -> None:
        self._on_its_way = on_its_way
        self._on_verdicts = on_verdicts
        self._gate = Gate(options)
        self._frames: deque[ScoredFrame] = deque()
        self._verdicts: list[bool] = []
        self._gaps = GapWatch(_FRAME_GAP, on_its_way, self.release)

    def more_coming(self) -> bool:
        return bool(self._frames) or self._on_its_way()

    def push(
        self,
        scored: ScoredFrame,
        scores: VoiceScores,
        *,
        known_voice: bool,
        face: float | None = None,
        wary: bool = False,
    ) -> None:
        """The other arguments are those of `Gate.update`."""
        self._frames.append(scored)
        self._gaps.frame_came()
        self._hand_on(self._gate.update(scores, known_voice=known_voice, face=face, wary=wary))
        if scored.guessed:
            self.release()

    def release(self) -> None:
        """Decides the held audio now."""
        self._hand_on(self._gate.close())

    def close(self) -> None:
        self._gaps.close()

    def _hand_on(self, verdicts: list[bool]) -> None:
        self._verdicts += verdicts
        while self._frames and (hops := len(self._frames[0].scores)) <= len(self._verdicts):
            mine, self._verdicts = self._verdicts[:hops], self._verdicts[hops:]
            self._on_verdicts(self._frames.popleft(), mine)

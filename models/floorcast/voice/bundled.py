"""The personal VAD that ships in the wheel.

It steps a block (50 ms) at a time, through two networks: `speech` says in which hops anybody
speaks, and `speaker` whether that is the target. Hops of an unfinished block do not wait: `early`
gives them the scores that `speech` will. Live, a step starts with cold caches and pays for every
NumPy call and graph node, so nearly all of the work is inside the graphs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from floorcast.runtime.session import BUNDLED_WEIGHTS, open_session
from floorcast.units import HOP_SAMPLES, Floats, Samples
from floorcast.voice.layout import (
    BLOCK_HOPS,
    BLOCK_SAMPLES,
    HISTORY_SAMPLES,
    QUIET_BLOCKS,
    QUIET_SPEECH,
    weight_file,
)

_SPAN = HISTORY_SAMPLES + BLOCK_SAMPLES
SETTLING_BLOCKS = 30
_SAME_VOICE = 0.8
"""A new target this close to the old one refines it, so what was learned of the call is kept."""


class _Network:
    """An ONNX step. Its last input is the state, which starts as zeros."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(path)
        self._sizes = {value.name: value.shape[-1] for value in self._session.get_inputs()}
        self._outputs = [value.name for value in self._session.get_outputs()]

    def zeros(self, name: str) -> Floats:
        return np.zeros(self._sizes[name], np.float32)

    def __call__(self, *inputs: Sequence[Floats]) -> list[Floats]:
        """Takes each input as one row a stream."""
        feed = dict(zip(self._sizes, map(np.array, inputs), strict=True))
        outputs: list[Floats] = self._session.run(self._outputs, feed)
        return outputs


@dataclass(slots=True)
class _Matching:
    """The state that only a stream with a target has."""

    target: Floats
    speaker: Floats
    match: float = 0.5
    """The probability that whoever speaks is the target."""
    quiet_blocks: int = 0


@dataclass(slots=True)
class _State:
    samples: Samples
    """The history, then the hops of the unfinished block."""
    speech: Floats
    matching: _Matching | None = None

    @property
    def match(self) -> float:
        return self.matching.match if self.matching else 1.0


class BundledVoice:
    """A VoiceModel. `folder` may hold other weights from `floorcast train voice`."""

    def __init__(self, folder: Path = BUNDLED_WEIGHTS) -> None:
        self.name = "bundled" if folder == BUNDLED_WEIGHTS else folder.name
        self._speech, self._early, self._speaker = (
            _Network(weight_file(folder, part)) for part in ("speech", "early", "speaker")
        )
        # Streams start as after silence: from zeros, the network is quick to take music for speech.
        self._settled = self._speech.zeros("state")
        for _ in range(SETTLING_BLOCKS):
            (self._settled,) = self._speech([self._speech.zeros("samples")], [self._settled])[-1]

    def new_state(self) -> _State:
        return _State(np.zeros(HISTORY_SAMPLES, np.float32), self._settled)

    def embed(self, samples: Samples) -> Floats:
        padded = np.pad(samples, (HISTORY_SAMPLES, 0))
        heard, spoken = self._speech.zeros("state"), self._speaker.zeros("state")
        nobody = self._speaker.zeros("target")
        total = nobody.copy()
        for start in range(0, len(padded) - _SPAN + 1, BLOCK_SAMPLES):
            (speech,), (patch,), (heard,) = self._speech([padded[start:][:_SPAN]], [heard])
            _, (evidence,), (spoken,) = self._speaker([patch], [speech], [nobody], [spoken])
            total += evidence
        return np.asarray(total / np.linalg.norm(total), np.float32)

    def step(
        self, states: Sequence[_State], hops: Floats, targets: Sequence[Floats | None]
    ) -> tuple[Floats, Floats]:
        # Rows of speech and of match, from the start of each stream's unfinished block.
        scores: list[tuple[list[float], list[float]]] = [([], []) for _ in states]
        for state, new, target in zip(states, hops, targets, strict=True):
            self._retarget(state, target)
            state.samples = np.concatenate([state.samples, new.ravel()])
        while due := [i for i, state in enumerate(states) if len(state.samples) >= _SPAN]:
            for i, speech, match in zip(due, *self._block([states[i] for i in due]), strict=True):
                scores[i][0].extend(speech)
                scores[i][1].extend(match)
        if due := [i for i, state in enumerate(states) if len(state.samples) > HISTORY_SAMPLES]:
            for i, speech in zip(due, self._unfinished([states[i] for i in due]), strict=True):
                scores[i][0].extend(speech)
                scores[i][1].extend([states[i].match] * len(speech))
        count = hops.shape[1]
        both = np.array([(speech[-count:], match[-count:]) for speech, match in scores], np.float32)
        return both[:, 0], both[:, 0] * both[:, 1]

    def _retarget(self, state: _State, target: Floats | None) -> None:
        old = state.matching
        if target is None:
            state.matching = None
        elif old and (old.target is target or old.target @ target > _SAME_VOICE):
            old.target = target
        else:
            state.matching = _Matching(target, self._speaker.zeros("state"))

    def _block(self, states: Sequence[_State]) -> tuple[list[list[float]], list[list[float]]]:
        """Steps each stream by one block. The new match holds from the block's last hop."""
        before = [state.match for state in states]
        speech, patches, advanced = self._speech(
            [state.samples[:_SPAN] for state in states], [state.speech for state in states]
        )
        rows = speech.tolist()
        awake = {}
        for i, state in enumerate(states):
            state.samples, state.speech = state.samples[BLOCK_SAMPLES:], advanced[i]
            if matching := state.matching:
                matching.quiet_blocks = (
                    0 if max(rows[i]) > QUIET_SPEECH else matching.quiet_blocks + 1
                )
                if matching.quiet_blocks <= QUIET_BLOCKS:
                    awake[i] = matching
        if awake:
            match, _, advanced = self._speaker(
                [patches[i] for i in awake],
                [speech[i] for i in awake],
                [matching.target for matching in awake.values()],
                [matching.speaker for matching in awake.values()],
            )
            for i, matching in enumerate(awake.values()):
                matching.match, matching.speaker = match.item(i), advanced[i]
        return rows, [
            [old] * (BLOCK_HOPS - 1) + [s.match] for old, s in zip(before, states, strict=True)
        ]

    def _unfinished(self, states: Sequence[_State]) -> list[list[float]]:
        padded = np.zeros((len(states), _SPAN - HOP_SAMPLES), np.float32)
        for row, state in zip(padded, states, strict=True):
            row[: len(state.samples)] = state.samples
        (speech,) = self._early(list(padded), [state.speech for state in states])
        counts = ((len(state.samples) - HISTORY_SAMPLES) // HOP_SAMPLES for state in states)
        return [row[:count] for row, count in zip(speech.tolist(), counts, strict=True)]

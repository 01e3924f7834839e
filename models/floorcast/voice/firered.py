"""FireRedChat's personal VAD."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from floorcast.errors import FloorcastError
from floorcast.runtime.session import open_session
from floorcast.units import HOP_SAMPLES, Floats, Samples
from floorcast.voice.encoder import SpeakerEncoder

_EMBEDDING = 192
_INPUTS = {
    "input_audio": (1, HOP_SAMPLES),
    "spkemb": (1, _EMBEDDING),
    "mel_buffer": (1, 80, 15),
    "gru_buffer": (2, 1, 256),
}
_SMOOTHING = 0.8
"""Its makers smooth the probability this much before they compare it with a threshold."""
_NOBODY = np.zeros(_EMBEDDING, np.float32)


@dataclass(slots=True)
class _Pass:
    mel: Floats = field(default_factory=lambda: np.zeros(_INPUTS["mel_buffer"], np.float32))
    gru: Floats = field(default_factory=lambda: np.zeros(_INPUTS["gru_buffer"], np.float32))
    p: float = 0.0


@dataclass(slots=True)
class _State:
    """The network gives one probability, so an enrolled stream passes through it twice."""

    anybody: _Pass = field(default_factory=_Pass)
    target: _Pass | None = None


class FireRedVoice:
    name = "firered"

    def __init__(self, path: Path, encoder: SpeakerEncoder) -> None:
        self._session = open_session(path)
        self._encoder = encoder
        if fault := self._mismatch():
            raise FloorcastError(f"{path} is not FireRedChat's pVAD: {fault}")

    def new_state(self) -> _State:
        return _State()

    def embed(self, samples: Samples) -> Floats:
        return self._encoder.embed(samples)

    def step(
        self, states: Sequence[_State], hops: Floats, targets: Sequence[Floats | None]
    ) -> tuple[Floats, Floats]:
        speech, target = np.empty((2, *hops.shape[:2]), np.float32)
        # Only a batch of one is known to work.
        for row, (state, voice) in enumerate(zip(states, targets, strict=True)):
            state.target = None if voice is None else state.target or replace(state.anybody)
            speech[row] = target[row] = self._run(state.anybody, hops[row], _NOBODY)
            if state.target and voice is not None:
                target[row] = self._run(state.target, hops[row], voice)
        return np.maximum(speech, target), target

    def _run(self, state: _Pass, hops: Floats, voice: Floats) -> list[float]:
        scores = []
        for hop in hops:
            inputs = dict(zip(_INPUTS, (hop[None], voice[None], state.mel, state.gru), strict=True))
            _, p, state.mel, state.gru = self._session.run(None, inputs)[:4]
            state.p = _SMOOTHING * state.p + (1 - _SMOOTHING) * p.item(0)
            scores.append(state.p)
        return scores

    def _mismatch(self) -> str | None:
        found = {each.name: each for each in self._session.get_inputs()}
        if found.keys() != _INPUTS.keys():
            return f"its inputs are {', '.join(found)}, not {', '.join(_INPUTS)}"
        for name, shape in _INPUTS.items():
            given = found[name].shape
            fits = len(given) == len(shape) and all(
                size == wanted or not isinstance(size, int)
                for size, wanted in zip(given, shape, strict=True)
            )
            if not fits or found[name].type != "tensor(float)":
                return f"{name} is {found[name].type} {given}, not tensor(float) {list(shape)}"
        zeros = {name: np.zeros(shape, np.float32) for name, shape in _INPUTS.items()}
        shapes = [output.shape for output in self._session.run(None, zeros)]
        if shapes[2:4] != [_INPUTS["mel_buffer"], _INPUTS["gru_buffer"]]:
            return f"outputs 2 and 3 must be the next two buffers, but its outputs are {shapes}"
        return None

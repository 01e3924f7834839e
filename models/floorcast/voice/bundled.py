"""The personal VAD that ships in the wheel.

Four networks. Once a block (50 ms), the listener judges whether anybody speaks, the encoder
describes the voice, and the matcher compares it with the target. The hop network turns the
listener's judgement into a speech probability every 10 ms. A stream with no target runs neither
the encoder nor the matcher.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from floorcast.runtime.session import BUNDLED_WEIGHTS, open_session
from floorcast.units import HOP_SAMPLES, Floats, Samples
from floorcast.voice.layout import BANDS, BLOCK_HOPS, CHANGE_HOPS, PATCH_HOPS, SILERO_WINDOW
from floorcast.voice.level import hop_levels
from floorcast.voice.mel import SILENCE, LogMel

_PAST_SAMPLES = SILERO_WINDOW - HOP_SAMPLES
_PAST_FRAMES = PATCH_HOPS - 1
_SAME_VOICE = 0.8
"""A new target this close to the old one refines it, so what was learned of the call is kept."""
_EMBED_BLOCKS = 200


def weight_file(folder: Path, part: str) -> Path:
    return folder / f"voice-{part}.onnx"


class _Network:
    """An ONNX step whose last input is its state, and whose last output is the next."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(path)
        inputs, outputs = self._session.get_inputs(), self._session.get_outputs()
        self._inputs = [value.name for value in inputs]
        self._outputs = [outputs[0].name, outputs[-1].name]
        self._state_size = inputs[-1].shape[1]
        self.width = outputs[0].shape[-1]

    def new_state(self) -> Floats:
        return np.zeros(self._state_size, np.float32)

    def __call__(self, states: Sequence[Floats], *inputs: Floats) -> Floats:
        """Advances `states` in place."""
        feed = dict(zip(self._inputs, (*inputs, np.array(states)), strict=True))
        output: Floats
        output, advanced = self._session.run(self._outputs, feed)
        for state, row in zip(states, advanced, strict=True):
            state[:] = row
        return output


@dataclass(slots=True)
class _Matching:
    """The state that only a stream with a target has."""

    target: Floats
    encoder: Floats
    matcher: Floats
    match: float = 0.5
    """The probability that whoever speaks is the target."""


@dataclass(slots=True)
class _State:
    samples: Samples
    mel: Floats
    heard: Floats
    """Speech, and speech times level, of the hops before."""
    context: Floats
    listener: Floats
    hops: Floats
    phase: int = 0
    """Hops since the last block ended."""
    matching: _Matching | None = None


class BundledVoice:
    """A VoiceModel. `folder` may hold other weights from `floorcast train voice`."""

    def __init__(self, folder: Path = BUNDLED_WEIGHTS) -> None:
        self.name = "bundled" if folder == BUNDLED_WEIGHTS else folder.name
        self._mel = LogMel(BANDS)
        self._listener, self._hops, self._encoder, self._matcher = (
            _Network(weight_file(folder, part))
            for part in ("listener", "hops", "encoder", "matcher")
        )

    def new_state(self) -> _State:
        return _State(
            samples=np.zeros(_PAST_SAMPLES, np.float32),
            mel=np.full((_PAST_FRAMES, BANDS), SILENCE, np.float32),
            heard=np.zeros((BLOCK_HOPS - 1, 2), np.float32),
            context=np.zeros(self._listener.width, np.float32),
            listener=self._listener.new_state(),
            hops=self._hops.new_state(),
        )

    def embed(self, samples: Samples) -> Floats:
        silence = np.full((PATCH_HOPS - BLOCK_HOPS, BANDS), SILENCE, np.float32)
        mel = np.concatenate([silence, self._mel.whole(samples)])
        patches = sliding_window_view(mel, (PATCH_HOPS, BANDS))[::BLOCK_HOPS, 0]
        state = [self._encoder.new_state()]
        pieces = np.split(patches, range(_EMBED_BLOCKS, len(patches), _EMBED_BLOCKS))
        total = np.sum([self._encoder(state, piece[None])[0].sum(0) for piece in pieces], 0)
        return np.asarray(total / np.linalg.norm(total), np.float32)

    def step(
        self, states: Sequence[_State], hops: Floats, targets: Sequence[Floats | None]
    ) -> tuple[Floats, Floats]:
        for state, target in zip(states, targets, strict=True):
            self._retarget(state, target)
        speech, match = np.empty((2, *hops.shape[:2]), np.float32)
        for start in range(0, hops.shape[1], BLOCK_HOPS):
            span = slice(start, start + BLOCK_HOPS)
            speech[:, span], match[:, span] = self._advance(states, hops[:, span])
        return speech, speech * match

    def _retarget(self, state: _State, target: Floats | None) -> None:
        old = state.matching
        if target is None:
            state.matching = None
        elif old and (old.target is target or old.target @ target > _SAME_VOICE):
            old.target = target
        else:
            state.matching = _Matching(target, self._encoder.new_state(), self._matcher.new_state())

    def _advance(self, states: Sequence[_State], hops: Floats) -> tuple[Floats, Floats]:
        """Takes at most a block of hops, so each stream finishes at most one, at its own place."""
        streams, count, _ = hops.shape
        samples = _after([s.samples for s in states], hops.reshape(streams, -1))
        mel = _after([s.mel for s in states], self._mel(samples[:, -self._span(count) :]))
        ends = {
            i: BLOCK_HOPS - s.phase for i, s in enumerate(states) if BLOCK_HOPS - s.phase <= count
        }

        context = np.array([s.context for s in states])[:, None].repeat(count, 1)
        if ends:
            windows = _latest(samples, ends, SILERO_WINDOW, HOP_SAMPLES)
            fresh = self._listener([states[i].listener for i in ends], windows[:, None])
            for (i, end), row in zip(ends.items(), fresh, strict=True):
                context[i, end - 1 :] = row
        recent = mel[:, _PAST_FRAMES - CHANGE_HOPS :]
        speech = self._hops([s.hops for s in states], recent, context)
        heard = _after([s.heard for s in states], np.stack([speech, speech * hop_levels(hops)], 2))
        match = self._match(states, ends, mel, heard, count)

        for i, state in enumerate(states):
            state.samples[:] = samples[i, -_PAST_SAMPLES:]
            state.mel[:] = mel[i, count:]
            state.heard[:] = heard[i, count:]
            state.context[:] = context[i, -1]
            state.phase = (state.phase + count) % BLOCK_HOPS
        return speech, match

    def _span(self, hops: int) -> int:
        return self._mel.history + hops * HOP_SAMPLES

    def _match(
        self, states: Sequence[_State], ends: dict[int, int], mel: Floats, heard: Floats, count: int
    ) -> Floats:
        before = [s.matching.match if s.matching else 1.0 for s in states]
        match = np.array(before, np.float32)[:, None].repeat(count, 1)
        due = {i: matching for i in ends if (matching := states[i].matching)}
        if not due:
            return match
        ends = {i: ends[i] for i in due}
        patches = _latest(mel, ends, PATCH_HOPS)[:, None]
        logits = self._matcher(
            [m.matcher for m in due.values()],
            self._encoder([m.encoder for m in due.values()], patches),
            _latest(heard, ends, BLOCK_HOPS).sum(1, keepdims=True) / BLOCK_HOPS,
            np.array([m.target for m in due.values()]),
        )
        for (i, matching), p in zip(due.items(), _sigmoid(logits[:, 0]), strict=True):
            match[i, ends[i] - 1 :] = matching.match = p
        return match


def _after(pasts: Sequence[Floats], new: Floats) -> Floats:
    return np.concatenate([np.array(pasts), new], 1)


def _latest(rows: Floats, ends: dict[int, int], length: int, per_hop: int = 1) -> Floats:
    """The `length` items up to each stream's end hop. A row's first hop completes one such run."""
    return np.array([rows[i, (end - 1) * per_hop :][:length] for i, end in ends.items()])


def _sigmoid(logits: Floats) -> Floats:
    probabilities: Floats = 0.5 + 0.5 * np.tanh(0.5 * logits)
    return probabilities

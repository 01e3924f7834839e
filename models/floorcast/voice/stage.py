"""The voice stage: samples of any length in, scores for each 10 ms hop out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from floorcast.errors import FloorcastError
from floorcast.limits import MAX_ENROLMENT_SECONDS, MIN_ENROLMENT_SPEECH_SECONDS
from floorcast.scores import VoiceScores
from floorcast.units import HOP_SAMPLES, SAMPLE_RATE, Floats, Samples
from floorcast.voice.level import hop_levels, in_range
from floorcast.voice.model import VoiceModel

_NO_HOPS = np.zeros(0, np.float32)
_NO_SCORES = VoiceScores(_NO_HOPS, _NO_HOPS, _NO_HOPS)
# A longer enrolment is searched for speech in pieces side by side, which is many times faster.
_ENROLMENT_PIECE_HOPS = 1000


class Verifier(Protocol):
    """A larger speaker encoder that confirms or overturns the model during speech."""

    def embed(self, samples: Samples) -> Floats:
        """Describes the voice in an enrolment's speech."""

    def new_state(self) -> Any:
        """The state of a stream that has heard nothing."""

    def rescale(
        self, state: Any, samples: Samples, scores: VoiceScores, enrolled: Floats
    ) -> Floats:
        """A new `target` for the whole hops in `samples`, which the model gave `scores`."""


@dataclass(frozen=True, eq=False, slots=True)
class Profile:
    """An enrolled voice. It is biometric data: never log, publish or write it."""

    embedding: Floats = field(repr=False)
    verified: Floats | None = field(default=None, repr=False)
    """The verifier's embedding."""


@dataclass(eq=False, slots=True)
class VoiceStream:
    """One microphone's state. Only `profile` may be touched, at any time and from any thread."""

    profile: Profile | None
    state: Any = field(repr=False)
    verifier_state: Any = field(repr=False)
    remainder: Samples = field(repr=False)


class VoiceStage:
    """Holds no stream's state, so threads can share it, each with its own streams."""

    def __init__(self, model: VoiceModel, verifier: Verifier | None = None) -> None:
        self.model = model
        self.verifier = verifier

    def enroll(self, samples: Samples) -> Profile:
        """Learns the voice in `samples`, from its speech alone."""
        if len(samples) > MAX_ENROLMENT_SECONDS * SAMPLE_RATE:
            raise FloorcastError(
                f"the enrolment is too long: the limit is {MAX_ENROLMENT_SECONDS:g} s"
            )
        speech = self._speech_in(in_range(samples))
        seconds = len(speech) / SAMPLE_RATE
        if seconds < MIN_ENROLMENT_SPEECH_SECONDS:
            raise FloorcastError(
                f"the enrolment has {seconds:.2f} s of speech; "
                f"it needs at least {MIN_ENROLMENT_SPEECH_SECONDS:g} s"
            )
        verified = self.verifier.embed(speech) if self.verifier else None
        return Profile(self.model.embed(speech), verified)

    def new_stream(self, profile: Profile | None = None) -> VoiceStream:
        verifier_state = self.verifier and self.verifier.new_state()
        return VoiceStream(profile, self.model.new_state(), verifier_state, _NO_HOPS)

    def process(self, audio: Mapping[VoiceStream, Samples]) -> dict[VoiceStream, VoiceScores]:
        """Scores every whole hop, in one batch. Less than a hop waits for the next call."""
        pending: dict[VoiceStream, Samples] = {}
        for stream, samples in audio.items():
            joined = np.concatenate([stream.remainder, samples], dtype=np.float32)
            whole = len(joined) - len(joined) % HOP_SAMPLES
            stream.remainder = joined[whole:].copy()
            if whole:
                pending[stream] = joined[:whole]
        pieces: dict[VoiceStream, list[VoiceScores]] = defaultdict(list)
        while pending:
            # Streams step together for as long as all of them have audio.
            shortest = min(map(len, pending.values()))
            batch = in_range(np.array([samples[:shortest] for samples in pending.values()]))
            for stream, scores in zip(pending, self._step(list(pending), batch), strict=True):
                pieces[stream].append(scores)
            pending = {s: rest[shortest:] for s, rest in pending.items() if len(rest) > shortest}
        return {stream: _joined(pieces[stream]) for stream in audio}

    def _step(self, streams: Sequence[VoiceStream], batch: Samples) -> list[VoiceScores]:
        hops = batch.reshape(len(streams), -1, HOP_SAMPLES)
        profiles = [stream.profile for stream in streams]
        targets = [profile.embedding if profile else None for profile in profiles]
        speech, target = self.model.step([stream.state for stream in streams], hops, targets)
        scores = list(map(VoiceScores, speech, target, hop_levels(hops)))
        if self.verifier:
            for i, (stream, profile) in enumerate(zip(streams, profiles, strict=True)):
                if profile and profile.verified is not None:
                    checked = self.verifier.rescale(
                        stream.verifier_state, batch[i], scores[i], profile.verified
                    )
                    scores[i] = VoiceScores(scores[i].speech, checked, scores[i].level)
        return scores

    def _speech_in(self, samples: Samples) -> Samples:
        count = len(samples) // HOP_SAMPLES
        if not count:
            return _NO_HOPS
        hops = samples[: count * HOP_SAMPLES].reshape(count, HOP_SAMPLES)
        pieces = np.array_split(hops, -(-count // _ENROLMENT_PIECE_HOPS))
        scores = self.process({self.new_stream(): piece.ravel() for piece in pieces})
        return hops[_joined(list(scores.values())).speech >= 0.5].ravel()


def _joined(pieces: Sequence[VoiceScores]) -> VoiceScores:
    if len(pieces) <= 1:
        return pieces[0] if pieces else _NO_SCORES
    return VoiceScores(
        np.concatenate([piece.speech for piece in pieces]),
        np.concatenate([piece.target for piece in pieces]),
        np.concatenate([piece.level for piece in pieces]),
    )

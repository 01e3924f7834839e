"""What a personal VAD offers the voice stage."""

from collections.abc import Sequence
from typing import Any, Protocol

from floorcast.units import Floats, Samples


class VoiceModel(Protocol):
    """Weights only. It holds no stream's state, so threads and rooms can share it."""

    name: str

    def new_state(self) -> Any:
        """The state of a stream that has heard nothing."""

    def embed(self, samples: Samples) -> Floats:
        """A unit-length description of the voice in `samples`."""

    def step(
        self, states: Sequence[Any], hops: Floats, targets: Sequence[Floats | None]
    ) -> tuple[Floats, Floats]:
        """Advances `states` in place by `hops`, shaped (streams, hops, 160).

        Returns the probabilities of any speech and of the target's, each (streams, hops). They are
        equal for a stream with no target.
        """

"""Credits a voice once when several microphones hear it.

Two microphones hear one voice when their loudness rises and falls together. The voice goes to the
one with the better claim: louder, with a face that speaks or a voice that it knows.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from floorcast.units import Floats

_WINDOW_HOPS = 120
# Two paths through the network may differ by this much.
_MAX_LAG_HOPS = 25
_HISTORY_HOPS = _WINDOW_HOPS + _MAX_LAG_HOPS
# A microphone stays in the comparison for this long after its speech, to bridge that lag.
_VOICED_HOPS = 30
_CLAIM_HOPS = 50
_SAME_VOICE = 0.85
_STILL_SAME_VOICE = 0.7
_SUPPORT_DB = 12.0
_INCUMBENT_DB = 2.0
# The cost is quadratic, and in a larger crowd the quietest can go uncompared.
_MAX_COMPARED = 32


class Microphone:
    """The last moments of one participant's audio."""

    def __init__(self) -> None:
        self.overhearing = False
        """Its speech is another microphone's."""
        self.amplitudes = deque([0.0] * _HISTORY_HOPS, maxlen=_HISTORY_HOPS)
        self._since_voiced = _VOICED_HOPS
        self._support = 0.0

    @property
    def voiced(self) -> bool:
        return self._since_voiced < _VOICED_HOPS

    def hear(self, level: float, *, voiced: bool, support: float) -> None:
        """Takes one hop. `support` is how sure faces or an enrolment are that it belongs here."""
        self.amplitudes.append(10 ** (level / 20))
        self._since_voiced = 0 if voiced else self._since_voiced + 1
        if voiced:
            self._support += (support - self._support) / 20

    def reset(self) -> None:
        self._since_voiced, self.overhearing = _VOICED_HOPS, False

    @property
    def bonus_db(self) -> float:
        return _SUPPORT_DB * self._support + (0.0 if self.overhearing else _INCUMBENT_DB)


def credit(microphones: Iterable[Microphone]) -> None:
    """Sets `overhearing` on each microphone."""
    voiced = []
    for microphone in microphones:
        if microphone.voiced:
            voiced.append(microphone)
        else:
            microphone.overhearing = False
    if len(voiced) < 2:
        for microphone in voiced:
            microphone.overhearing = False
        return
    amplitudes = np.array([microphone.amplitudes for microphone in voiced], np.float32)
    loudness = 10 * np.log10(np.square(amplitudes[:, -_CLAIM_HOPS:]).mean(axis=1) + 1e-12)
    claims = loudness + [microphone.bonus_db for microphone in voiced]
    order = np.argsort(-claims, kind="stable")
    alike = _likeness(amplitudes[order[:_MAX_COMPARED]])
    for rank, index in enumerate(order):
        microphone = voiced[index]
        threshold = _STILL_SAME_VOICE if microphone.overhearing else _SAME_VOICE
        microphone.overhearing = rank < len(alike) and bool((alike[rank, :rank] > threshold).any())


def _likeness(amplitudes: Floats) -> Floats:
    """For each pair, the correlation of their envelopes at the best lag."""
    windows = sliding_window_view(amplitudes, _WINDOW_HOPS, axis=1)
    windows = windows - windows.mean(axis=2, keepdims=True)
    windows /= np.linalg.norm(windows, axis=2, keepdims=True) + 1e-12
    lagging = (windows @ windows[:, -1].T).max(axis=1)
    likeness: Floats = np.maximum(lagging, lagging.T)
    return likeness

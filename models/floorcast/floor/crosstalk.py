"""Credits a voice once when several microphones hear it.

Two microphones hear one voice when their spectra rise and fall together. Loudness alone would not
do: two people's syllables often line up for a second. The voice goes to the microphone with the
better claim: louder, with a face that speaks or a voice that it knows.
"""

from collections import deque
from collections.abc import Iterable

import numpy as np

from floorcast.units import HOP_SAMPLES, Floats, Samples
from floorcast.voice.mel import LogMel

_MEL = LogMel()
# 150 to 4000 Hz, which every microphone and codec passes.
_BANDS = slice(3, 50)
_BAND_WIDTHS = 1 / _MEL.filters.max(axis=0)[_BANDS]
# Spectra are compared every second hop, for 1.2 s, at lags of up to 0.26 s.
_WINDOW, _LAGS = 60, 14
_HISTORY_HOPS = 2 * (_WINDOW + _LAGS - 1)
_CONTEXT_HOPS = -(-_MEL.history // HOP_SAMPLES)
_WINDOW_SUMS = np.array(
    [[lag <= row < lag + _WINDOW for row in range(_HISTORY_HOPS // 2)] for lag in range(_LAGS)],
    np.float32,
)
# A microphone stays in the comparison for this long after its speech, to bridge the lag.
_VOICED_HOPS = 30
_CLAIM_ROWS = 25
_SAME_VOICE = 0.58
_STILL_SAME_VOICE = 0.46
# An overheard voice is mostly much quieter, so close claims need more likeness.
_CLOSE_CLAIM_DOUBT = 0.2
_CLEAR_MARGIN_DB = 10.0
# So does a fresh onset while several others talk, as it resembles one of theirs by chance.
_CROWD_DOUBT = 0.17
_SETTLED_HOPS = 40
_SUPPORT_DB = 12.0
_INCUMBENT_DB = 2.0
# The cost is quadratic, so in a larger crowd the quietest go uncompared.
_MAX_COMPARED = 32


class Microphone:
    """The last moments of one participant's audio."""

    def __init__(self) -> None:
        self.overhearing = False
        """Its speech is another microphone's."""
        silence = [np.zeros(HOP_SAMPLES, np.float32)] * (_HISTORY_HOPS + _CONTEXT_HOPS)
        self._hops = deque(silence, maxlen=len(silence))
        self._spectra = np.zeros((_HISTORY_HOPS, len(_BAND_WIDTHS)), np.float32)
        self._unanalysed = 0
        self._since_voiced = _VOICED_HOPS
        self._voiced_for = 0
        self._support = 0.0

    @property
    def voiced(self) -> bool:
        return self._since_voiced < _VOICED_HOPS

    @property
    def settled(self) -> bool:
        return self._voiced_for >= _SETTLED_HOPS

    @property
    def bonus_db(self) -> float:
        return _SUPPORT_DB * self._support + (0.0 if self.overhearing else _INCUMBENT_DB)

    def hear(self, hop: Samples, *, voiced: bool, support: float) -> None:
        """`support` is how sure faces or an enrolment are that the voice belongs here."""
        self._hops.append(hop)
        self._unanalysed += 1
        self._since_voiced = 0 if voiced else self._since_voiced + 1
        self._voiced_for = self._voiced_for + 1 if self.voiced else 0
        if voiced:
            self._support += (support - self._support) / 10

    def reset(self) -> None:
        self._since_voiced, self.overhearing = _VOICED_HOPS, False

    def spectra(self) -> Floats:
        """Band magnitudes. Worked out only on demand: mostly, one person speaks at a time."""
        fresh, self._unanalysed = min(self._unanalysed, _HISTORY_HOPS), 0
        if fresh:
            hops = [self._hops[index] for index in range(-fresh - _CONTEXT_HOPS, 0)]
            samples = np.concatenate(hops)[-fresh * HOP_SAMPLES - _MEL.history :]
            magnitudes = np.sqrt(np.exp(_MEL(samples)[:, _BANDS]) * _BAND_WIDTHS)
            self._spectra = np.concatenate([self._spectra[fresh:], magnitudes])
        return self._spectra[1::2]


def credit(microphones: Iterable[Microphone]) -> None:
    """Sets `overhearing` on each microphone."""
    microphones = list(microphones)
    overhearing = _overhearing([microphone for microphone in microphones if microphone.voiced])
    for microphone in microphones:
        microphone.overhearing = microphone in overhearing


def _overhearing(voiced: list[Microphone]) -> list[Microphone]:
    if len(voiced) < 2:
        return []
    spectra = np.array([microphone.spectra() for microphone in voiced])
    loudness = 10 * np.log10(np.square(spectra[:, -_CLAIM_ROWS:]).mean(axis=(1, 2)))
    claims = loudness + [microphone.bonus_db for microphone in voiced]
    order = np.argsort(-claims, kind="stable")[:_MAX_COMPARED]
    margins = claims[order] - claims[order, None]
    doubt = _CLOSE_CLAIM_DOUBT * (1 - margins / _CLEAR_MARGIN_DB).clip(0, 1)
    talkers = sum(microphone.settled and not microphone.overhearing for microphone in voiced)
    fresh = np.array([[not voiced[index].settled] for index in order])
    doubt = np.maximum(doubt, fresh * _CROWD_DOUBT * min(talkers - 1, 2))
    like_a_better_claim = np.tril(_likeness(spectra[order]) - doubt, -1).max(axis=1)
    return [
        voiced[index]
        for index, likeness in zip(order, like_a_better_claim, strict=True)
        if likeness > (_STILL_SAME_VOICE if voiced[index].overhearing else _SAME_VOICE)
    ]


def _likeness(spectra: Floats) -> Floats:
    """For each pair, the correlation of their spectra at the best lag, each band less its mean."""
    count = len(spectra)
    # Any two people who start together rise in all bands at once, so that counts for little.
    spectra = spectra - 0.8 * spectra.mean(axis=2, keepdims=True)
    spectra = spectra - spectra[:, -_WINDOW:].mean(axis=1, keepdims=True)
    variation = _WINDOW_SUMS @ np.square(spectra) - np.square(_WINDOW_SUMS @ spectra) / _WINDOW
    norms = np.sqrt(variation.sum(axis=2).clip(1e-12)).T
    latest = spectra[:, -_WINDOW:].reshape(count, -1).T / norms[-1]
    products = [spectra[:, lag : lag + _WINDOW].reshape(count, -1) @ latest for lag in range(_LAGS)]
    lagging = (np.array(products) / norms[:, :, None]).max(axis=0)
    likeness: Floats = np.maximum(lagging, lagging.T)
    return likeness

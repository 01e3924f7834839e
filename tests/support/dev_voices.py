"""Stretches of real speech from the dev speakers, at a normal level."""

import json
from functools import cache

import numpy as np

from floorcast.media.audio import read_audio
from floorcast.units import HOP_SAMPLES, SAMPLE_RATE

_LEVEL = 10 ** (-26 / 20)
_ENROLMENT_SECONDS = 8


class Voice:
    def __init__(self, shared, speaker):
        self._speech = _speech(shared, speaker)
        self.enrolment = self._speech[-1]

    def say(self, seconds, phrase=0):
        """Starts at once, at the beginning of a phrase, and has no long pause."""
        samples = np.concatenate(self._speech[phrase:-1])[: round(seconds * SAMPLE_RATE)]
        assert len(samples) == round(seconds * SAMPLE_RATE), "this speaker has less to say"
        return samples


@cache
def _speech(shared, speaker):
    """The speaker's phrases, with the enrolment last."""
    folder = shared / "data" / "speech"
    rows = map(json.loads, (folder / "dev.jsonl").read_text().splitlines())
    row = next(row for row in rows if row["speaker"] == speaker)
    audio = read_audio(folder / row["file"])
    spans = [span for utterance in row["utterances"] for span in utterance["speech"]]
    phrases = [audio[start * HOP_SAMPLES : end * HOP_SAMPLES] for start, end in spans]
    gain = np.float32(_LEVEL / np.concatenate(phrases).std())
    enrolment = []
    while sum(map(len, enrolment)) < _ENROLMENT_SECONDS * SAMPLE_RATE:
        enrolment.insert(0, phrases.pop())
    return [phrase * gain for phrase in [*phrases, np.concatenate(enrolment)]]


def through_a_room(shared, samples, room=0, gain=0.4):
    response = read_audio(shared / "data" / "noise" / "rooms.flac")[room * 8000 :][:8000]
    size = len(samples) + len(response)
    wet = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response, size))[: len(samples)]
    return (wet * gain * samples.std() / wet.std()).astype(np.float32)

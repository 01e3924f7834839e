"""Scripted talkers for a real room, and how late a client hears of each turn."""

import asyncio
import json
from dataclasses import dataclass
from functools import cache
from itertools import islice

import cv2
import numpy as np

from floorcast.media.audio import read_audio
from floorcast.media.file import MediaFile
from floorcast.picture import Picture
from floorcast.units import FRAME_RATE, HOP_SAMPLES, SAMPLE_RATE

TURN_SECONDS = 1.2
_SPEECH_DBFS = -23
_NOISE_DBFS = -60
_CLIP = "data/av/eval-only/address/address-5_211.mp4"
_CLIP_FRAMES = 100


@cache
def _phrases(shared, crisp):
    """The openings of the dev speakers' phrases, in a fixed order.

    A crisp one is loud from its first moment, so it is known which audio confirms its start.
    """
    folder = shared / "data" / "speech"
    length = round(TURN_SECONDS * SAMPLE_RATE)
    openings = []
    for row in map(json.loads, (folder / "dev.jsonl").read_text().splitlines()):
        if row["corpus"] != "librispeech":
            continue
        audio = read_audio(folder / row["file"])
        for start, end in (span for each in row["utterances"] for span in each["speech"]):
            if (end - start) * HOP_SAMPLES >= length:
                opening = audio[start * HOP_SAMPLES :][:length]
                quietest = opening[: SAMPLE_RATE // 5].reshape(5, -1).std(axis=1).min()
                if not crisp or quietest > opening.std() / 5:
                    openings.append(opening * 10 ** (_SPEECH_DBFS / 20) / opening.std())
    return np.random.default_rng(0).permutation(openings)


@cache
def talking_head(shared, size):
    """A talking head in the middle of the picture, forwards and then backwards."""
    width, height = size
    side = (width - height) // 2
    pictures = []
    for chunk in islice(MediaFile(shared / _CLIP).video(), _CLIP_FRAMES):
        head = cv2.resize(chunk.picture.bgr(), (height, height))
        wide = cv2.copyMakeBorder(head, 0, 0, side, side, cv2.BORDER_REPLICATE)
        pictures.append(Picture.from_bgr(wide))
    return pictures + pictures[::-1]


@dataclass
class Turn:
    participant: str
    onset: float
    """When its first sample was sent."""


class Crowd:
    """Each talker takes one turn every `period` seconds, over the noise of a quiet room."""

    def __init__(self, call, shared, period, crisp=False):
        self.players = {}
        self._call = call
        self._shared = shared
        self._period = period
        self._random = np.random.default_rng(1)
        self._said = 0
        self._cameras = {}
        self._phrases = _phrases(shared, crisp)

    async def join(self, count, camera=None):
        for _ in range(count):
            name = f"talker-{len(self.players)}"
            self._cameras[name] = talking_head(self._shared, camera) if camera else []
            self.players[name] = await self._call.speaker(name, camera)

    async def talk(self, seconds):
        """Returns the turns that were taken."""
        scripts = {
            name: self._script(seconds, number / len(self.players))
            for number, name in enumerate(self.players)
        }
        await asyncio.gather(
            *(
                self.players[name].play(samples, self._pictures(name, seconds))
                for name, (samples, _) in scripts.items()
            )
        )
        return [
            Turn(name, self.players[name].started_at + onset)
            for name, (_, onsets) in scripts.items()
            for onset in onsets
        ]

    def _script(self, seconds, phase):
        samples = self._random.normal(0, 10 ** (_NOISE_DBFS / 20), round(seconds * SAMPLE_RATE))
        slots = np.arange(0.5 + phase * self._period, seconds - TURN_SECONDS - 0.9, self._period)
        # At random phases, so that no timer of the server's or ours is favoured.
        onsets = slots + self._random.uniform(0, 0.4, len(slots))
        for onset in onsets:
            phrase = self._phrases[self._said % len(self._phrases)]
            samples[round(onset * SAMPLE_RATE) :][: len(phrase)] += phrase
            self._said += 1
        return samples.astype(np.float32), onsets

    def _pictures(self, name, seconds):
        film = self._cameras[name]
        for number in range(round(seconds * FRAME_RATE) if film else 0):
            yield number / FRAME_RATE, film[number % len(film)]


def delays(turns, notices):
    """From each onset to its first (participant, arrival) notice; infinite if none came."""
    return np.array(
        [
            min(
                (
                    arrival - turn.onset
                    for participant, arrival in notices
                    if participant == turn.participant and 0 < arrival - turn.onset < 2
                ),
                default=np.inf,
            )
            for turn in turns
        ]
    )


def percentile(values, rank):
    """One of the values, so that a missed turn counts as late and does not spoil the others."""
    return float(np.percentile(values, rank, method="inverted_cdf"))

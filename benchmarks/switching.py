"""Time spent on the wrong person in four-way calls, beside LiveKit's loudness rule.

The calls are made of real speech and noise from the dev splits in ../shared/data, with no cameras.
Both sides get the same microphones and the same minimum shot length. Time is wrong while somebody
has the turn and the programme shows only people who have not; the delay before a cut counts too.
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from floorcast.engine import Engine
from floorcast.floor.director import DirectorOptions
from floorcast.media.audio import read_audio
from floorcast.models import ModelOptions, load_models
from floorcast.units import FRAME_SECONDS, HOP_SAMPLES, SAMPLE_RATE
from tests.support.dev_voices import through_a_room

PEOPLE = 4
SECONDS = 60
LENGTH = SECONDS * SAMPLE_RATE
CONDITIONS = {
    "clean": set(),
    "noise": {"noise"},
    "cross-talk": {"cross-talk"},
    "noise and cross-talk": {"noise", "cross-talk"},
}
recording = cache(read_audio)


@dataclass
class Call:
    microphones: np.ndarray
    turns: list[tuple[int, float, float]]
    """Who, from when, until when."""


def at_level(samples, dbfs):
    return samples * np.float32(10 ** (dbfs / 20) / samples.std())


def add(track, samples, start):
    place = track[round(start * SAMPLE_RATE) :][: len(samples)]
    place += samples[: len(place)]


def make_call(data, seed, troubles):
    """Turns of 2 to 8 s at -28 to -20 dBFS. One seed gives the same turns in every condition."""
    rng = np.random.default_rng(seed)
    rows = map(json.loads, (data / "speech" / "dev.jsonl").read_text().splitlines())
    cast = rng.choice([row for row in rows if row["frames"] >= 3000], PEOPLE, replace=False)
    levels = rng.uniform(-28, -20, PEOPLE)

    def speech(person, seconds):
        audio = recording(data / "speech" / cast[person]["file"])
        spans = [span for said in cast[person]["utterances"] for span in said["speech"]]
        spans = np.roll(spans, rng.integers(len(spans)), axis=0) * HOP_SAMPLES
        # Each phrase keeps a little of the pause after it.
        phrases = np.concatenate([audio[start : end + 10 * HOP_SAMPLES] for start, end in spans])
        return at_level(phrases[: round(seconds * SAMPLE_RATE)], levels[person])

    microphones = at_level(rng.standard_normal((PEOPLE, LENGTH), np.float32), -65)
    turns, time, person = [], 1.5, 0
    while time < SECONDS - 2:
        end = min(time + rng.uniform(2, 8), SECONDS)
        add(microphones[person], speech(person, end - time), time)
        turns.append((person, time, end))
        time, person = end + rng.uniform(-0.3, 0.8), (person + rng.integers(1, PEOPLE)) % PEOPLE
    if "cross-talk" in troubles:
        # Listeners put in a word, and 0 and 1 sit in one room and hear each other.
        for speaker, start, end in turns:
            listener = (speaker + rng.integers(1, PEOPLE)) % PEOPLE
            word = speech(listener, rng.uniform(0.3, 0.5))
            add(microphones[listener], word, rng.uniform(start + 0.5, end - 0.5))
        room, gain = rng.integers(60), 10 ** (rng.uniform(-12, -6) / 20)
        heard = [through_a_room(data.parent, microphones[other], room, gain) for other in (1, 0)]
        microphones[:2] += heard
    if "noise" in troubles:
        # 2 and 3 have a noise, about as loud as speech, for 5 s in every 15.
        kinds = sorted((data / "noise" / "dev").glob("*.ogg"))
        for microphone in microphones[2:]:
            for start in range(0, SECONDS, 15):
                noise = recording(rng.choice(kinds))
                clips = noise[: len(noise) // 80_000 * 80_000].reshape(-1, 80_000)
                clip = at_level(rng.choice(clips), rng.uniform(-30, -20))
                add(microphone, clip, start + rng.uniform(0, 10))
    return Call(microphones.clip(-1, 1), turns)


def floorcast_cuts(models, call):
    engine = Engine(models)
    for person in range(PEOPLE):
        engine.join(str(person))
    for second in range(SECONDS):
        for person, samples in enumerate(call.microphones.reshape(PEOPLE, SECONDS, -1)[:, second]):
            engine.push_audio(str(person), samples, second)
        for event in engine.advance(second + 1).events:
            if event.type == "focus_changed":
                yield event.time, {int(subject.participant) for subject in event.subjects}


def loudness_cuts(call):
    """livekit-server's rule at its defaults, with no network or timer delay added."""
    floor = 10 ** (-35 / 20)
    windows = np.sqrt(np.square(call.microphones).reshape(PEOPLE, -1, 20, 320).mean(axis=3))
    smoothed, shown, cut_at = np.zeros(PEOPLE), None, 0.0
    yield 0.0, set(range(PEOPLE))
    for number, packets in enumerate(windows.swapaxes(0, 1), 1):
        active = (packets >= floor).mean(axis=1)
        smoothed += (packets.max(axis=1) * active - smoothed) * 2 / 3
        smoothed[active < 0.4] = 0
        time, loudest = 0.4 * number, int(smoothed.argmax())
        ready = time - cut_at >= DirectorOptions.min_shot_duration - 1e-6
        if smoothed[loudest] >= floor and loudest != shown and ready:
            shown, cut_at = loudest, time
            yield time, {shown}


def measure(call, cuts):
    cuts = list(cuts)
    counts = Counter(cuts=len(cuts) - 1, seconds=SECONDS)
    for time in np.arange(FRAME_SECONDS / 2, SECONDS, FRAME_SECONDS):
        if speakers := {person for person, start, end in call.turns if start <= time < end}:
            shown = next((shown for at, shown in reversed(cuts) if at <= time), set())
            counts["spoken"] += 1
            counts["wrong"] += not shown & speakers
            counts["several"] += len(shown) > 1
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path("../shared"))
    parser.add_argument("--calls", type=int, default=24, help="one-minute calls a condition")
    arguments = parser.parse_args()
    models = load_models(ModelOptions(faces="none"))
    columns = ("wrong: Floorcast", "wrong: loudness", "ratio", "cuts a minute", "pair or wide")
    table = Table("", *columns, caption="Target: a ratio of at most 0.5 with noise and cross-talk")
    for condition, troubles in CONDITIONS.items():
        ours, peer = Counter(), Counter()
        for seed in range(arguments.calls):
            call = make_call(arguments.shared / "data", seed, troubles)
            ours.update(measure(call, floorcast_cuts(models, call)))
            peer.update(measure(call, loudness_cuts(call)))
        table.add_row(
            condition,
            *(f"{side['wrong'] / side['spoken']:.1%}" for side in (ours, peer)),
            f"{ours['wrong'] / peer['wrong']:.2f}",
            " against ".join(f"{60 * side['cuts'] / side['seconds']:.0f}" for side in (ours, peer)),
            f"{ours['several'] / ours['spoken']:.1%}",
        )
    Console().print(table)


if __name__ == "__main__":
    main()

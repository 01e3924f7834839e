"""Turn taking through real AgentSessions at real-time pace: TurnGate beside stock Silero.

Then the curve between bystanders let through and the user held back, from the same scores.
"""

import argparse
import asyncio
import json
import logging
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from livekit.plugins import floorcast, silero
from rich.box import MARKDOWN
from rich.console import Console
from rich.table import Table

from floorcast.floor.gate import GateOptions
from floorcast.media.audio import read_audio
from floorcast.units import HOP_SAMPLES, HOP_SECONDS
from floorcast_lab.turn_metrics import Gated, measure_scene, pool, run_gate
from tests.support.assistant import FRAME_SECONDS, Assistant, frames_of, silence
from tests.support.fake_services import mono
from tests.support.rooms import until

RATE = 24_000
AT_ONCE = 16
THRESHOLDS = (0.2, GateOptions.threshold, 0.4, 0.5, 0.6, 0.7)
MAX_HOLDS = (0.45, 0.8, GateOptions.max_hold, 2.0)
# In hops: a barge-in is the start of a user's turn with nobody else near it.
LEAD, LENGTH = 40, 150


@dataclass
class Scene:
    mix: np.ndarray
    enrolment: np.ndarray
    user: np.ndarray
    others: np.ndarray
    turns: list

    @classmethod
    def load(cls, path):
        meta = json.loads(path.read_text())
        labels = np.array(list(meta["labels"]), int)
        return cls(
            read_audio(path.with_suffix(".mix.ogg"))[: len(labels) * HOP_SAMPLES],
            read_audio(path.with_suffix(".enrol.ogg")),
            labels % 2 == 1,
            labels >= 2,
            [(turn["start"], turn["end"], turn["is_target"]) for turn in meta["turns"]],
        )

    def measure(self, gated):
        return measure_scene(gated, self.user, self.others, self.turns)

    def barge_ins(self):
        for start, end, is_user in self.turns:
            onset = start + int(self.user[start:end].argmax())
            clear = onset >= LEAD and not self.others[onset - LEAD : onset + 80].any()
            if is_user and clear and self.user[onset : onset + LENGTH].sum() >= 80:
                yield self.mix[(onset - LEAD) * HOP_SAMPLES : (onset + LENGTH) * HOP_SAMPLES]


async def open_assistant(scene, vad):
    assistant = await Assistant(vad, silence(20), rate=RATE).start()
    if isinstance(vad, floorcast.VAD):
        await floorcast.TurnGate(assistant.session, enroll=scene.enrolment).start()
    return assistant


async def play_scene(assistant, scene):
    """Compares what the STT got, and when, with what the microphone sent."""
    microphone, ear = assistant.microphone, assistant.listener.ear
    await microphone.play(np.concatenate([scene.mix, silence(1.5)]))
    await until(lambda: len(ear.frames) == len(microphone.sent_at))
    hops, hop = len(scene.user), round(RATE * HOP_SECONDS)
    sent = np.concatenate([mono(frame) for frame in frames_of(scene.mix, RATE)])
    had_sound, has_sound = (
        np.resize(samples, (hops, hop)).any(axis=1) for samples in (sent, ear.samples)
    )
    held = np.subtract(ear.heard_at, microphone.sent_at).repeat(round(FRAME_SECONDS / HOP_SECONDS))
    return scene.measure(Gated(has_sound | ~had_sound, held[:hops]))


async def barge_in(assistant, speech):
    """Seconds from the user's onset until the assistant stops."""
    await assistant.talk()
    onset = time.monotonic() + LEAD * HOP_SECONDS
    await assistant.microphone.play(speech)
    return min(assistant.loudspeaker.stops, default=onset + LENGTH * HOP_SECONDS) - onset


async def run_trials(trial, cases, vad):
    async def staggered(index, assistant, argument):
        await asyncio.sleep(index * FRAME_SECONDS / AT_ONCE)
        return await trial(assistant, argument)

    results, cases = [], iter(cases)
    while group := list(islice(cases, AT_ONCE)):
        assistants = [await open_assistant(scene, vad) for scene, _ in group]
        trials = map(staggered, range(AT_ONCE), assistants, (argument for _, argument in group))
        results += await asyncio.gather(*trials)
        await asyncio.gather(*(assistant.close() for assistant in assistants))
    return results


def markdown_table(*headers, title):
    return Table(*headers, title=title, box=MARKDOWN)


def cells(figures):
    return [f"{figures.zeroed:.1%}", f"{figures.through:.0%}", f"{figures.hold_p90:.2f} s"]


async def compare(name, scenes):
    barge_ins = [(scene, speech) for scene in scenes for speech in scene.barge_ins()]
    columns, stops = [], []
    for vad in (silero.VAD.load(), floorcast.VAD.load()):
        measured = await run_trials(play_scene, [(scene, scene) for scene in scenes], vad)
        stops.append(np.array(await run_trials(barge_in, barge_ins, vad)))
        extra = f"{1000 * np.median(stops[-1] - stops[0]):+.0f} ms" if len(stops) > 1 else ""
        columns.append([*cells(pool(measured)), f"{np.median(stops[-1]):.2f} s", extra])
    measures = [
        "The user's speech zeroed",
        f"Bystander-only turns through (of {sum(len(s.bystander_through) for s in measured)})",
        f"Longest hold of a user's turn, p90 (of {sum(len(s.holds) for s in measured)})",
        f"The assistant stops for its user, median (of {len(barge_ins)})",
        "Extra delay before it stops, median",
    ]
    table = markdown_table("Measure", "Stock Silero", "Floorcast", "Target", title=name)
    for row in zip(measures, *columns, ["5%", "10%", "0.50 s", "", "50 ms"], strict=True):
        table.add_row(*row)
    return table


def curve(name, scenes):
    stage = floorcast.VAD.load().stage
    streams = {stage.new_stream(stage.enroll(scene.enrolment)): scene for scene in scenes}
    scores = stage.process({stream: scene.mix for stream, scene in streams.items()})
    table = markdown_table(
        "threshold",
        *(f"max_hold {max_hold} s" for max_hold in MAX_HOLDS),
        title=f"{name}: zeroed / through / hold p90",
    )
    for threshold in THRESHOLDS:
        row = []
        for max_hold in MAX_HOLDS:
            options = GateOptions(threshold=threshold, max_hold=max_hold)
            measured = [streams[key].measure(run_gate(scores[key], options)) for key in streams]
            row.append(" / ".join(cells(pool(measured))))
        table.add_row(str(threshold), *row)
    return table


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    data = Path("../shared/data")
    parser.add_argument(
        "folders", nargs="*", type=Path, default=[data / "pvad-scenes", data / "pvad-loud"]
    )
    parser.add_argument("--curve-only", action="store_true", help="skip the real-time sessions")
    args = parser.parse_args()
    logging.getLogger("livekit").setLevel(logging.ERROR)
    console = Console(width=120)
    for folder in args.folders:
        scenes = [Scene.load(path) for path in sorted(folder.glob("scene*.json"))]
        if not scenes:
            parser.error(f"no scenes in {folder}")
        if not args.curve_only:
            console.print(await compare(folder.name, scenes))
        console.print(curve(folder.name, scenes))


if __name__ == "__main__":
    asyncio.run(main())

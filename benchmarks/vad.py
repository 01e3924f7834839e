"""CPU and event-loop lag of live enrolled VAD streams and of TurnGate, beside LiveKit's Silero.

Audio is 24 kHz in 50 ms frames at real-time pace, each stream with its own phase and its own voice.
"""

import argparse
import asyncio
import logging
import time
from contextlib import AsyncExitStack
from pathlib import Path

import numpy as np
from livekit.agents import Agent, AgentSession
from livekit.plugins import floorcast, silero
from rich.box import MARKDOWN
from rich.console import Console
from rich.table import Table

from floorcast.media.audio import read_audio
from tests.support.assistant import FRAME_SECONDS, Microphone, frames_of

RATE = 24_000
WARM_UP_FRAMES = 20
# An enrolled VAD holds its events back while it is in doubt about a voice.
BEHIND = floorcast.GateOptions.max_hold + 0.3


async def open_stream(stack, vad, _):
    stream, heard = vad.stream(), [0.0]

    async def read():
        async for event in stream:
            heard[0] = event.timestamp

    stack.push_async_callback(asyncio.wait, [asyncio.create_task(read())])
    stack.push_async_callback(stream.aclose)
    return stream.push_frame, lambda: heard[0]


async def open_session(stack, vad, enrolment):
    """A session with no STT, LLM or TTS, so that the VAD and the gate are all that it runs."""
    turns = {"turn_detection": "vad", "interruption": {"mode": "vad"}}
    session = AgentSession(vad=vad, turn_handling=turns, session_close_transcript_timeout=0.01)
    microphone = session.input.audio = Microphone(RATE)
    await session.start(Agent(instructions=""), record=False)
    stack.push_async_callback(session.aclose)
    if isinstance(vad, floorcast.VAD):
        await floorcast.TurnGate(session, enroll=enrolment).start()
    return microphone.send, None


async def measure(open_input, vads, clips, seconds):
    """The share of a core, and the 99th percentile of how late the loop woke for a frame."""
    count = WARM_UP_FRAMES + round(seconds / FRAME_SECONDS)
    async with AsyncExitStack() as stack:
        inputs = [await open_input(stack, v, c[0]) for v, c in zip(vads, clips, strict=True)]
        lags, due = [], time.monotonic()
        for index in range(count):
            if index == WARM_UP_FRAMES:
                lags, cpu, wall = [], time.process_time(), time.monotonic()
            for (push, _), (_, frames) in zip(inputs, clips, strict=True):
                due += FRAME_SECONDS / len(inputs)
                await asyncio.sleep(due - time.monotonic())
                lags.append(time.monotonic() - due)
                push(frames[index % len(frames)])
        share = (time.process_time() - cpu) / (time.monotonic() - wall)
        if any(heard and heard() < count * FRAME_SECONDS - BEHIND for _, heard in inputs):
            print(f"{vads[0].provider} fell behind real time, so its CPU is understated")
    return share, np.percentile(lags, 99)


async def compare(open_input, clips, seconds, rounds):
    """Shares and lags, each (rounds, 2) with Silero first.

    They take turns, because a shared machine's speed drifts by more than they differ.
    """
    peers = [silero.VAD.load()] * len(clips)
    results = []
    for number in range(rounds):
        start = round(number * seconds / FRAME_SECONDS)
        later = [(enrolment, frames[start:] + frames[:start]) for enrolment, frames in clips]
        ours = [floorcast.VAD.load(enroll=enrolment) for enrolment, _ in clips]
        results.append([await measure(open_input, vads, later, seconds) for vads in (peers, ours)])
    return np.moveaxis(results, 2, 0)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=Path, default=Path("../shared/data/pvad-rooms"))
    parser.add_argument("--streams", type=int, default=32)
    parser.add_argument("--seconds", type=float, default=5, help="the length of a round")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    logging.getLogger("livekit").setLevel(logging.ERROR)
    clips = [
        (read_audio(path.with_suffix(".enrol.ogg")), read_audio(path.with_suffix(".mix.ogg")))
        for path in sorted(args.scenes.glob("scene*.json"))
    ]
    if not clips:
        parser.error(f"no scenes in {args.scenes}")
    clips = [(enrolment, frames_of(mix, RATE)) for enrolment, mix in clips]
    table = Table(
        "Work",
        "Silero CPU",
        "Our CPU",
        "Ratio",
        "Target",
        "Silero lag p99",
        "Our lag p99",
        box=MARKDOWN,
    )
    for work, open_input, count, target in [
        (f"{args.streams} VAD streams", open_stream, args.streams, "0.5; 10 ms"),
        ("One VAD stream", open_stream, 1, "1"),
        ("A session: TurnGate and VAD", open_session, 1, "1"),
    ]:
        chosen = [clips[index % len(clips)] for index in range(count)]
        shares, lags = await compare(open_input, chosen, args.seconds, args.rounds)
        low, middle, high = np.percentile(shares[:, 1] / shares[:, 0], [0, 50, 100])
        table.add_row(
            work,
            *(f"{share:.1%}" for share in np.median(shares, 0)),
            f"{middle:.2f} ({low:.2f} to {high:.2f})",
            target,
            *(f"{1000 * lag:.1f} ms" for lag in lags.max(0)),
        )
    Console(width=120).print(table)


if __name__ == "__main__":
    asyncio.run(main())

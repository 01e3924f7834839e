"""How soon a client hears that somebody began to speak: from Floorcast, and from LiveKit itself.

Both notices are for the same audio, in the same room, timed at the same client.
"""

import argparse
import asyncio
import time
from pathlib import Path

import numpy as np

from floorcast_agent.local_server import LocalServer
from tests.support.crowd import Crowd, delays, percentile
from tests.support.rooms import Call, Command

SHARED = Path("../shared")


async def measure(seconds, flags):
    with LocalServer() as server:
        async with Call(server) as call:
            with Command(server, "join", call.name, *flags) as agent:
                await agent.says("joined")
                # The server names active speakers only to those who subscribe to them.
                viewer = await call.viewer(subscribe=True)
                loud, before = [], set()

                def on_speakers(speakers):
                    nonlocal before
                    now = {speaker.identity for speaker in speakers}
                    loud.extend((identity, time.time()) for identity in now - before)
                    before = now

                viewer.room.on("active_speakers_changed", on_speakers)
                crowd = Crowd(call, SHARED, period=3.6)
                await crowd.join(4)
                await crowd.talk(3)
                turns = await crowd.talk(seconds)
                return delays(turns, viewer.starts()), delays(turns, loud)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to `join`.")
    parser.add_argument("--seconds", type=float, default=90)
    arguments, flags = parser.parse_known_args()
    ours, theirs = asyncio.run(measure(arguments.seconds, flags))
    print(f"{len(ours)} turns of 4 talkers; milliseconds from onset to the client")
    print(f"{'':28}{'median':>8}{'p90':>8}{'missed':>8}")
    for name, values in (("speech_started", ours), ("active_speakers_changed", theirs)):
        median, p90 = (1000 * percentile(values, rank) for rank in (50, 90))
        print(f"{name:28}{median:8.0f}{p90:8.0f}{np.isinf(values).sum():8}")
    ratio = percentile(ours, 50) / percentile(theirs, 50)
    print(f"ratio of the medians: {ratio:.2f} (target: at most 0.5)")


if __name__ == "__main__":
    main()

"""One agent in one room for a long time, with guests coming and going: do memory or delay grow?

`--minutes 60` is the soak; `--guests 200` is the churn.
"""

import argparse
import asyncio
import itertools
import time
from pathlib import Path

import numpy as np
import psutil

from floorcast_agent.local_server import LocalServer
from tests.support.crowd import Crowd, delays, percentile
from tests.support.rooms import Call, Command

SHARED = Path("../shared")
ROUND_SECONDS = 15
STAGES = 6


async def visits(server, room, pause):
    for number in itertools.count():
        async with Call(server, room) as visit:
            guest = await visit.speaker(f"guest-{number}")
            await guest.wait_for_subscriber()
        await asyncio.sleep(pause)


async def soak(seconds, guests):
    with LocalServer() as server:
        async with Call(server) as call:
            with Command(server, "join", call.name) as agent:
                await agent.says("joined")
                process = psutil.Process(agent.process.pid)
                viewer = await call.viewer()
                crowd = Crowd(call, SHARED, period=4)
                await crowd.join(1, camera=(320, 180))
                await crowd.join(1)
                came = []
                viewer.room.on("participant_connected", came.append)
                call.background(visits(server, call.name, seconds / guests))
                print(f"{'minute':>7}{'MB':>8}{'threads':>9}{'files':>7}{'guests':>8}", end="")
                print(f"{'median ms':>11}{'heard':>10}")
                started, memory = time.monotonic(), []
                for stage in range(1, STAGES + 1):
                    turns = []
                    while (left := started + seconds * stage / STAGES - time.monotonic()) > 0:
                        turns += await crowd.talk(min(ROUND_SECONDS, max(left, 6)))
                    late = delays(turns, viewer.starts())
                    memory.append(process.memory_info().rss / 1e6)
                    print(
                        f"{(time.monotonic() - started) / 60:7.1f}{memory[-1]:8.1f}"
                        f"{process.num_threads():9}{process.num_fds():7}{len(came):8}"
                        f"{1000 * percentile(late, 50):11.0f}"
                        f"{f'{np.isfinite(late).sum()}/{len(late)}':>10}",
                        flush=True,
                    )
                await asyncio.sleep(2)
                viewer.assert_in_order()
    growth = memory[-1] / memory[0] - 1
    print(f"memory growth after the first row: {growth:.1%} (target: under 5%)")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--guests", type=int, default=20, help="roughly, over the whole run")
    arguments = parser.parse_args()
    asyncio.run(soak(60 * arguments.minutes, arguments.guests))


if __name__ == "__main__":
    main()

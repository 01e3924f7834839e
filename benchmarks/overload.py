"""A room of eight cameras whose agent gets a third of the CPU that it needs.

The agent is held to its share by stopping and continuing it, twenty times a second.
"""

import argparse
import asyncio
import threading
import time
from contextlib import contextmanager

import numpy as np
import psutil

from benchmarks.room import CAMERA, ONE_CORE, SHARED, cost
from floorcast_agent.local_server import LocalServer
from tests.support.crowd import Crowd, delays, percentile
from tests.support.rooms import Call, Command

PERIOD = 0.05


@contextmanager
def held_to(process, share):
    done = threading.Event()

    def hold():
        while not done.wait(share * PERIOD):
            process.suspend()
            time.sleep((1 - share) * PERIOD)
            process.resume()

    thread = threading.Thread(target=hold)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


async def measure(seconds, share):
    with LocalServer() as server:
        async with Call(server) as call:
            viewer = await call.viewer()
            crowd = Crowd(call, SHARED, period=6, crisp=True)
            await crowd.join(8, CAMERA)
            with Command(server, "join", call.name, prefix=ONE_CORE) as agent:
                await agent.says("joined")
                process = psutil.Process(agent.process.pid)

                async def row(name):
                    cores, turns = await cost(process, crowd, seconds)
                    late = delays(turns, viewer.starts())
                    state = viewer.of("state")[-1]
                    print(
                        f"{name:12}{cores:7.2f}{process.memory_info().rss / 1e6:6.0f}"
                        f"{sum(each.aspect is not None for each in state.participants):9}"
                        f"{1000 * percentile(late, 50):11.0f}{1000 * percentile(late, 90):8.0f}"
                        f"{f'{np.isfinite(late).sum()}/{len(late)}':>8}",
                        flush=True,
                    )

                print(f"{'':12}{'cores':>7}{'MB':>6}{'cameras':>9}{'median ms':>11}", end="")
                print(f"{'p90 ms':>8}{'heard':>8}")
                await row("free")
                with held_to(process, share):
                    await row("overloaded")
                    await row("still")
                await row("free again")
                await asyncio.sleep(2)
                viewer.assert_in_order()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=12, help="for each row")
    parser.add_argument("--share", type=float, default=0.17, help="of a core, when overloaded")
    arguments = parser.parse_args()
    asyncio.run(measure(arguments.seconds, arguments.share))


if __name__ == "__main__":
    main()

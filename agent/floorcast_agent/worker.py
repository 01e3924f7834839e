"""A LiveKit AgentServer that runs one RoomAgent in each room dispatched to it."""

import asyncio
import contextlib
import logging
import os
import time
from dataclasses import dataclass, replace

from livekit.agents import (
    AgentServer,
    AutoSubscribe,
    JobContext,
    JobExecutorType,
    JobProcess,
    JobRequest,
)
from livekit.agents.utils.hw import get_cpu_monitor

from floorcast_agent.connection import LiveKitServer
from floorcast_agent.room_agent import RoomAgent, quiet_livekit
from floorcast_agent.signals import run_until_signal
from floorcast_agent.worker_load import ReportChannel, worker_load

logger = logging.getLogger("floorcast")

_IDLE_JOBS = 3
# The published models take a while to load, more so when several jobs start together.
_PREWARM_SECONDS = 120.0


@dataclass(frozen=True, kw_only=True)
class WorkerOptions:
    agent_name: str
    host: str
    port: int
    metrics_port: int
    threads: bool | None
    load_threshold: float
    max_rooms: int | None
    drain_timeout: int


@dataclass(frozen=True)
class _Job:
    """What runs for each room. It is pickled into the room's process."""

    agent: RoomAgent
    reports: ReportChannel

    def prewarm(self, _: JobProcess) -> None:
        self.agent.load_models()

    async def accept(self, request: JobRequest) -> None:
        await request.accept(identity=self.agent.identity, name="Floorcast")

    async def start(self, context: JobContext) -> None:
        await context.connect(auto_subscribe=AutoSubscribe.SUBSCRIBE_NONE)
        monitor = self.agent.monitor(context.room, self.reports.send)
        context.proc.userdata["monitor"] = monitor
        await monitor.start()
        logger.info("serving %r", context.room.name)

    async def end(self, context: JobContext) -> None:
        """Unlike a shutdown callback, this runs while the room can still be told."""
        if monitor := context.proc.userdata.pop("monitor", None):
            await monitor.aclose()


def run_worker(server: LiveKitServer, agent: RoomAgent, options: WorkerOptions) -> None:
    """SIGTERM takes no more rooms and waits for the open ones to end. Ctrl-C leaves at once."""
    logging.basicConfig(format="%(name)s: %(message)s")
    quiet_livekit()
    # LiveKit would load its own turn-taking models, some 250 MB, which no room here uses.
    os.environ.setdefault("LIVEKIT_AGENTS_PRELOAD_LOCAL_INFERENCE", "0")
    # Loading here downloads once, and finds a bad option before any room depends on it.
    models = agent.load_models()
    threads = models.on_gpu if options.threads is None else options.threads
    if not threads and agent.video and agent.models.faces == "auto":
        # Or every job would try the download again.
        agent = replace(agent, models=replace(agent.models, faces=models.names["faces"]))
    terminated = asyncio.Event()
    worker = _agent_server(server, _Job(agent, ReportChannel()), options, threads)
    run_until_signal(_serve(server, worker, terminated), terminated.set)


def _agent_server(
    server: LiveKitServer, job: _Job, options: WorkerOptions, threads: bool
) -> AgentServer:
    cores = get_cpu_monitor().cpu_count()

    def load(worker: AgentServer) -> float:
        rooms, jobs = job.reports.collect(), worker.active_jobs
        if options.max_rooms and len(jobs) >= options.max_rooms:
            return 1.0
        ages = [time.time() - (info.assigned_at or 0) for info in jobs]
        return worker_load(rooms, ages, cores, shared_models=threads)

    worker = AgentServer(
        ws_url=server.url,
        api_key=server.api_key,
        api_secret=server.api_secret,
        job_executor_type=JobExecutorType.THREAD if threads else JobExecutorType.PROCESS,
        setup_fnc=job.prewarm,
        preload_modules=[__name__],
        num_idle_processes=_IDLE_JOBS,
        initialize_process_timeout=_PREWARM_SECONDS,
        load_fnc=load,
        load_threshold=options.load_threshold,
        drain_timeout=options.drain_timeout,
        host=options.host,
        port=options.port,
        prometheus_port=options.metrics_port,
    )
    worker.rtc_session(
        job.start, agent_name=options.agent_name, on_request=job.accept, on_session_end=job.end
    )
    worker.on("worker_registered", lambda: logger.info("registered, and waiting for rooms"))
    return worker


async def _serve(server: LiveKitServer, worker: AgentServer, terminated: asyncio.Event) -> None:
    running = asyncio.create_task(worker.run())
    draining = asyncio.create_task(_drain(worker, terminated))
    try:
        await asyncio.wait([running, draining], return_when=asyncio.FIRST_COMPLETED)
        if running.done():
            running.result()
    except RuntimeError as error:
        raise server.refusal(str(error)) from None
    finally:
        draining.cancel()
        await worker.aclose()


async def _drain(worker: AgentServer, terminated: asyncio.Event) -> None:
    await terminated.wait()
    logger.info("draining: taking no more rooms")
    with contextlib.suppress(TimeoutError):
        await worker.drain()

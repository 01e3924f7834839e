"""`floorcast worker`: serves the rooms that LiveKit dispatches."""

from typing import TYPE_CHECKING, Annotated

import typer

from floorcast_agent.commands import room_flags
from floorcast_agent.options import with_shared_flags

if TYPE_CHECKING:
    from floorcast.floor.floor import FloorOptions
    from floorcast.models import ModelOptions


@with_shared_flags
def worker(
    *,
    agent_name: Annotated[
        str, typer.Option(help="Serve only rooms dispatched to this name, not every room.")
    ] = "",
    identity: room_flags.Identity = room_flags.IDENTITY,
    operators: room_flags.Operators = None,
    video: room_flags.Video = True,
    program: room_flags.Program = False,
    host: Annotated[str, typer.Option(help="Address of the two ports.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="Health check, at /.")] = 8081,
    metrics_port: Annotated[
        int, typer.Option(min=0, max=65535, help="Prometheus metrics, at /metrics.")
    ] = 8082,
    threads: Annotated[
        bool | None,
        typer.Option(
            "--threads/--processes",
            help="Run rooms as threads that share the models (the default on a GPU) or processes.",
        ),
    ] = None,
    load_threshold: Annotated[
        float, typer.Option(min=0.01, max=1, help="Take no more rooms at this load.")
    ] = 0.7,
    max_rooms: Annotated[int | None, typer.Option(min=1, help="Take no more than these.")] = None,
    drain_timeout: Annotated[
        int, typer.Option(min=1, help="Seconds that rooms get to end after SIGTERM.")
    ] = 3600,
    model_options: "ModelOptions",
    floor_options: "FloorOptions",
) -> None:
    """Register with LiveKit and serve the rooms that it dispatches.

    Reads LIVEKIT_URL, LIVEKIT_API_KEY and LIVEKIT_API_SECRET.
    """
    from floorcast_agent.connection import LiveKitServer

    server = LiveKitServer.from_environment()
    server.check()

    from floorcast_agent.room_agent import RoomAgent
    from floorcast_agent.worker import WorkerOptions, run_worker

    agent = RoomAgent(
        identity=identity,
        models=model_options,
        options=floor_options,
        operators=tuple(operators or ()),
        video=video,
        program=program,
    )
    options = WorkerOptions(
        agent_name=agent_name,
        host=host,
        port=port,
        metrics_port=metrics_port,
        threads=threads,
        load_threshold=load_threshold,
        max_rooms=max_rooms,
        drain_timeout=drain_timeout,
    )
    run_worker(server, agent, options)

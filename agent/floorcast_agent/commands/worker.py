"""`floorcast worker`: serves the rooms that LiveKit dispatches."""

from typing import TYPE_CHECKING, Annotated

import typer

from floorcast_agent.options import with_shared_flags

if TYPE_CHECKING:
    from floorcast_agent.room_agent import RoomAgent


@with_shared_flags
def worker(
    *,
    agent_name: Annotated[
        str, typer.Option(help="Serve only rooms dispatched to this name, not every room.")
    ] = "",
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
    agent: "RoomAgent",
) -> None:
    """Register with LiveKit and serve the rooms that it dispatches.

    Reads LIVEKIT_URL, LIVEKIT_API_KEY and LIVEKIT_API_SECRET.
    """
    from floorcast_agent.connection import LiveKitServer

    server = LiveKitServer.from_environment()
    server.check()

    from floorcast_agent.worker import WorkerOptions, run_worker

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

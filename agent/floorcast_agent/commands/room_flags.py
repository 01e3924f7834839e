"""Flags that `join` and `worker` share."""

from typing import TYPE_CHECKING, Annotated

import typer

from floorcast.errors import FloorcastError

if TYPE_CHECKING:
    from floorcast.floor.floor import FloorOptions
    from floorcast.models import ModelOptions
    from floorcast_agent.room_agent import RoomAgent


def room_agent(
    *,
    identity: Annotated[
        str, typer.Option(help="The agent's identity, which clients check.")
    ] = "floorcast",
    operators: Annotated[
        list[str] | None,
        typer.Option(
            "--operator",
            metavar="IDENTITY",
            help="May pin, release, and enrol others. End it with * for a prefix. Repeatable.",
        ),
    ] = None,
    video: Annotated[bool, typer.Option(help="Watch cameras as well as listening.")] = True,
    program: Annotated[
        bool, typer.Option("--program", help="Publish the directed picture as a video track.")
    ] = False,
    model_options: "ModelOptions",
    floor_options: "FloorOptions",
) -> "RoomAgent":
    from floorcast_agent.room_agent import RoomAgent

    if not identity:
        raise FloorcastError("--identity must not be empty")
    return RoomAgent(
        identity=identity,
        models=model_options,
        options=floor_options,
        operators=tuple(operators or ()),
        video=video,
        program=program,
    )

"""Flags that `join` and `worker` share."""

from typing import Annotated

import typer

IDENTITY = "floorcast"

Identity = Annotated[str, typer.Option(help="The agent's identity, which clients check.")]
Operators = Annotated[
    list[str] | None,
    typer.Option(
        "--operator",
        metavar="IDENTITY",
        help="May pin, release, and enrol others. End it with * for a prefix. Repeatable.",
    ),
]
Video = Annotated[bool, typer.Option(help="Watch cameras as well as listening.")]
Program = Annotated[
    bool, typer.Option("--program", help="Publish the directed picture as a video track.")
]

"""Flags of the commands that serve the web page."""

from typing import Annotated

import typer

HOST = "127.0.0.1"
_PANEL = "Web page"

Seconds = Annotated[float | None, typer.Option(min=0, help="Stop after this long, not at Ctrl-C.")]
Host = Annotated[
    str,
    typer.Option(help="Address to serve on. Off loopback, needs a token.", rich_help_panel=_PANEL),
]
Port = Annotated[
    int | None,
    typer.Option(
        min=0, max=65535, help="By default 8790, or any if that is taken.", rich_help_panel=_PANEL
    ),
]
Token = Annotated[
    str | None,
    typer.Option(
        envvar="FLOORCAST_PAGE_TOKEN",
        help="Visitors need this. By default, one is made up when needed.",
        rich_help_panel=_PANEL,
    ),
]
AllowedHosts = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-host",
        metavar="NAME",
        help="A host name that visitors use, such as a proxy's.",
        rich_help_panel=_PANEL,
    ),
]

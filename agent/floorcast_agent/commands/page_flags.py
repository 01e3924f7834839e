"""Flags of the commands that serve the web page."""

from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from floorcast_agent.web.server import PageOptions

_PANEL = "Web page"

Seconds = Annotated[float | None, typer.Option(min=0, help="Stop after this long, not at Ctrl-C.")]
_Host = Annotated[
    str,
    typer.Option(help="Address to serve on. Off loopback, needs a token.", rich_help_panel=_PANEL),
]
_Port = Annotated[
    int | None,
    typer.Option(
        min=0, max=65535, help="By default 8790, or any if that is taken.", rich_help_panel=_PANEL
    ),
]
_Token = Annotated[
    str | None,
    typer.Option(
        envvar="FLOORCAST_PAGE_TOKEN",
        help="Visitors need this. By default, one is made up when needed.",
        rich_help_panel=_PANEL,
    ),
]
_AllowedHosts = Annotated[
    list[str] | None,
    typer.Option(
        "--allow-host",
        metavar="NAME",
        help="A host name that visitors use, such as a proxy's.",
        rich_help_panel=_PANEL,
    ),
]


def page_options(
    host: _Host = "127.0.0.1",
    port: _Port = None,
    token: _Token = None,
    allowed_hosts: _AllowedHosts = None,
) -> "PageOptions":
    from floorcast_agent.web.server import PageOptions

    return PageOptions(host=host, port=port, token=token, allowed_hosts=tuple(allowed_hosts or ()))

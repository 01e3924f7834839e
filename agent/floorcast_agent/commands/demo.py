"""`floorcast demo`: a sample call, shown live in the terminal and on the web page."""

import logging
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from floorcast.errors import FloorcastError
from floorcast_agent.commands import page_flags
from floorcast_agent.options import with_shared_flags

if TYPE_CHECKING:
    from floorcast.floor.floor import FloorOptions
    from floorcast.models import ModelOptions
    from floorcast_agent.web.server import PageOptions

logger = logging.getLogger("floorcast")


@with_shared_flags
def demo(
    *,
    seconds: page_flags.Seconds = None,
    livekit: Annotated[
        bool, typer.Option(help="Send the call through a local livekit-server.")
    ] = True,
    page: "PageOptions",
    model_options: "ModelOptions",
    floor_options: "FloorOptions",
) -> None:
    """Show a sample call, live. Needs no account, key or download."""
    from floorcast.models import load_models
    from floorcast_agent.local_server import LocalServer
    from floorcast_agent.sample.show import NO_ROOM, show_sample
    from floorcast_agent.signals import run_until_signal

    # The SDK remarks on every late frame, and on its own shutdown.
    logging.getLogger("livekit").setLevel(logging.CRITICAL)
    models = load_models(model_options)
    with ExitStack() as stack:
        server = None
        try:
            server = stack.enter_context(LocalServer()) if livekit else None
        except FloorcastError as error:
            logger.warning(NO_ROOM, error)
        run_until_signal(show_sample(server, models, floor_options, page, seconds))

"""The `floorcast` command."""

import logging
import sys

import typer

from floorcast.errors import FloorcastError
from floorcast_agent.commands import analyze, demo, doctor, download, join, lab, serve, worker

app = typer.Typer(
    help="Tells a video call who is speaking.",
    no_args_is_help=True,
    add_completion=False,
    # Rich tracebacks print local variables, which hold keys and audio.
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(join.join)
app.command()(worker.worker)
app.command()(serve.serve)
app.command()(analyze.analyze)
app.command()(download.download)
app.command()(doctor.doctor)
app.command("eval", context_settings=lab.FORWARD_ALL, add_help_option=False)(lab.evaluate)
app.command(context_settings=lab.FORWARD_ALL, add_help_option=False)(lab.train)


def main() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("floorcast: %(message)s"))
    logger = logging.getLogger("floorcast")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        app(prog_name="floorcast")
    except (FloorcastError, OSError) as error:
        sys.exit(f"floorcast: {one_line(str(error))}")


def one_line(text: str) -> str:
    """Escapes line breaks and terminal controls, which a name in the text may hold."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)

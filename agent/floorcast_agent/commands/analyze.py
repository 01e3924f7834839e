"""`floorcast analyze`: recordings through the engine."""

import logging
import sys
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from floorcast.errors import FloorcastError
from floorcast_agent.options import with_shared_flags

if TYPE_CHECKING:
    from floorcast.floor.floor import FloorOptions
    from floorcast.media.file import MediaFile
    from floorcast.models import ModelOptions

logger = logging.getLogger("floorcast")


@with_shared_flags
def analyze(
    files: Annotated[list[Path], typer.Argument(help="Audio or video; one participant each.")],
    *,
    enroll: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[NAME=]AUDIO", help="Count only this voice: in every file, or in NAME's."
        ),
    ] = None,
    events: Annotated[Path | None, typer.Option(help="Write events here, not to stdout.")] = None,
    scores: Annotated[Path | None, typer.Option(help="Write probabilities as JSON Lines.")] = None,
    rttm: Annotated[Path | None, typer.Option(help="Write speech segments as RTTM.")] = None,
    render: Annotated[Path | None, typer.Option(help="Write the directed cut (.mp4).")] = None,
    boxes: Annotated[
        bool, typer.Option("--boxes", help="Render boxes and probabilities instead of the cut.")
    ] = False,
    plot: Annotated[Path | None, typer.Option(help="Draw who spoke (.png, .svg, .pdf).")] = None,
    model_options: "ModelOptions",
    floor_options: "FloorOptions",
) -> None:
    """Find who speaks when in recordings that start together."""
    from rich.console import Console
    from rich.progress import Progress

    from floorcast.engine import Engine
    from floorcast.models import load_models, load_voice
    from floorcast.replay import replay
    from floorcast_agent.enrolment import read_enrolment
    from floorcast_agent.outputs.files import check_distinct, open_outputs

    if boxes and not render:
        raise FloorcastError("--boxes needs --render")
    call = _open_call(files)
    enrolments = _enrolments(enroll or [], list(call))
    check_distinct([*files, *enrolments.values()], [events, scores, rttm, render, plot])

    with ExitStack() as stack:
        outputs = open_outputs(stack, call, events, scores, rttm, render, boxes, plot)
        if not any(file.has_video for file in call.values()):
            model_options = replace(model_options, faces="none")
        voice = load_voice(model_options)
        profiles = {path: read_enrolment(voice, path) for path in set(enrolments.values())}
        engine = Engine(load_models(model_options), floor_options)
        for participant, path in enrolments.items():
            engine.join(participant)
            engine.enroll(participant, profiles[path])

        # Events that go to the terminal show the progress themselves.
        quiet = not sys.stderr.isatty() or (events is None and sys.stdout.isatty())
        bar = Progress(console=Console(stderr=True), disable=quiet, redirect_stdout=False)
        longest = max(file.duration or 0 for file in call.values())
        task = stack.enter_context(bar).add_task("Analysing", total=longest or None)
        for tick in replay(engine, call):
            for output in outputs:
                output.write(tick)
            bar.update(task, completed=tick.time)
        for output in outputs:
            output.finish()
        bar.update(task, total=1, completed=1)


def _open_call(paths: list[Path]) -> "dict[str, MediaFile]":
    from floorcast.media.file import MediaFile

    call: dict[str, MediaFile] = {}
    for path in paths:
        # A name that is not valid Unicode could not be written as JSON.
        name = path.stem.encode(errors="replace").decode()
        if name in call:
            raise FloorcastError(
                f"{call[name].path} and {path} would both be the participant {name!r}: rename one"
            )
        call[name] = MediaFile(path)
    silent = [file for file in call.values() if not file.has_audio]
    if len(silent) == len(call):
        silent[0].require_audio()
    for file in silent:
        logger.warning("%r has no audio track, so nobody in it can speak", str(file.path))
    return call


def _enrolments(flags: list[str], participants: list[str]) -> dict[str, Path]:
    everyone: dict[str, Path] = {}
    named: dict[str, Path] = {}
    for flag in flags:
        name, equals, path = flag.partition("=")
        if not equals or Path(flag).exists():
            if everyone:
                raise FloorcastError("with more than one --enroll, say whose each is: NAME=AUDIO")
            everyone = dict.fromkeys(participants, Path(flag))
        elif name in participants:
            named[name] = Path(path)
        else:
            raise FloorcastError(f"--enroll {flag}: no such file, and no participant {name!r}")
    return everyone | named

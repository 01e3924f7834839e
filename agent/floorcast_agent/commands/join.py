"""`floorcast join`: one room, with its events on stdout."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from floorcast.errors import FloorcastError
from floorcast_agent.commands import room_flags
from floorcast_agent.options import with_shared_flags

if TYPE_CHECKING:
    from floorcast.floor.events import Event
    from floorcast.floor.floor import FloorOptions
    from floorcast.models import ModelOptions
    from floorcast.units import Samples
    from floorcast.voice.stage import VoiceStage


@with_shared_flags
def join(
    room: Annotated[str, typer.Argument(help="The room's name.")],
    *,
    enroll: Annotated[
        list[str] | None,
        typer.Option(metavar="IDENTITY=AUDIO", help="Count only this voice for a participant."),
    ] = None,
    identity: room_flags.Identity = room_flags.IDENTITY,
    operators: room_flags.Operators = None,
    video: room_flags.Video = True,
    program: room_flags.Program = False,
    model_options: "ModelOptions",
    floor_options: "FloorOptions",
) -> None:
    """Join one room and publish who is speaking. Events also go to stdout.

    Reads LIVEKIT_URL, LIVEKIT_API_KEY and LIVEKIT_API_SECRET.
    """
    from floorcast_agent.connection import LiveKitServer

    server = LiveKitServer.from_environment()
    if not room or not identity:
        raise FloorcastError("the room's name and --identity must not be empty")
    server.check()

    from floorcast_agent.room_agent import RoomAgent, quiet_livekit
    from floorcast_agent.signals import run_until_signal

    quiet_livekit()
    agent = RoomAgent(
        identity=identity,
        models=model_options,
        options=floor_options,
        operators=tuple(operators or ()),
        video=video,
        program=program,
    )
    stage = agent.load_models().voice
    voices = dict(_voice(flag, stage) for flag in enroll or [])
    run_until_signal(agent.attend(server, room, voices, _print))


def _voice(flag: str, stage: "VoiceStage") -> "tuple[str, Samples]":
    from floorcast_agent.enrolment import read_enrolment

    participant, equals, path = flag.partition("=")
    if not equals:
        raise FloorcastError(f"--enroll {flag}: say whose voice it is, as IDENTITY=AUDIO")
    # Enrolled here too, so that a bad recording is refused before joining.
    samples, _ = read_enrolment(stage, Path(path))
    return participant, samples


def _print(event: "Event") -> None:
    print(event.model_dump_json(), flush=True)

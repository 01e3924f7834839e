"""`floorcast join`: one room, with its events on stdout."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from floorcast.errors import FloorcastError
from floorcast_agent.options import with_shared_flags

if TYPE_CHECKING:
    from floorcast.floor.events import Event
    from floorcast.voice.stage import Profile, VoiceStage
    from floorcast_agent.room_agent import RoomAgent


@with_shared_flags
def join(
    room: Annotated[str, typer.Argument(help="The room's name.")],
    *,
    enroll: Annotated[
        list[str] | None,
        typer.Option(metavar="IDENTITY=AUDIO", help="Count only this voice for a participant."),
    ] = None,
    agent: "RoomAgent",
) -> None:
    """Join one room and publish who is speaking. Events also go to stdout.

    Reads LIVEKIT_URL, LIVEKIT_API_KEY and LIVEKIT_API_SECRET.
    """
    from floorcast_agent.connection import LiveKitServer

    server = LiveKitServer.from_environment()
    if not room:
        raise FloorcastError("the room's name must not be empty")
    server.check()

    from floorcast_agent.room_agent import quiet_livekit
    from floorcast_agent.signals import run_until_signal

    quiet_livekit()
    stage = agent.load_models().voice
    voices = dict(_voice(flag, stage) for flag in enroll or [])
    run_until_signal(agent.attend(server, room, voices, _print))


def _voice(flag: str, stage: "VoiceStage") -> "tuple[str, Profile]":
    from floorcast_agent.enrolment import read_enrolment

    participant, equals, path = flag.partition("=")
    if not equals:
        raise FloorcastError(f"--enroll {flag}: say whose voice it is, as IDENTITY=AUDIO")
    return participant, read_enrolment(stage, Path(path))


def _print(event: "Event") -> None:
    print(event.model_dump_json(), flush=True)

"""The demo: the sample call on the page, and its events in the terminal."""

import asyncio
import logging
import math
from contextlib import AsyncExitStack, suppress

from livekit.plugins.floorcast.clock import now
from rich.console import Console
from rich.text import Text

from floorcast.errors import FloorcastError
from floorcast.floor import events
from floorcast.floor.floor import FloorOptions
from floorcast.models import Models
from floorcast_agent.connection import LiveKitServer
from floorcast_agent.sample.call import direct, through_room
from floorcast_agent.web.server import Page, PageOptions

NO_ROOM = "playing the call straight into the engine: %s"
_ABOUT = (
    "A sample call of synthetic voices and drawn faces, run through the real models.\n"
    "Two people share the camera 'studio'. 'laptop' is enrolled, and has a bystander at 12 s."
)
_STYLES = {"speech_started": "green", "face_started": "green", "focus_changed": "red"}

logger = logging.getLogger("floorcast")


async def show_sample(
    server: LiveKitServer | None,
    models: Models,
    options: FloorOptions,
    page_options: PageOptions,
    seconds: float | None,
) -> None:
    console = Console(highlight=False, soft_wrap=True)
    introduced, start = False, math.inf

    def report(event: events.Event) -> None:
        if introduced:
            kind = (f"{event.type:<16}", _STYLES.get(event.type, "dim"))
            time = (f"{max(0, event.time - start):6.2f} s  ", "dim")
            console.print(Text.assemble(time, kind, describe(event)))

    async with AsyncExitStack() as stack:
        call = None
        if server is not None:
            try:
                call = await stack.enter_async_context(
                    through_room(server, models, options, report)
                )
                logger.info("the call goes through a local livekit-server at %s", server.url)
            except FloorcastError as error:
                logger.warning(NO_ROOM, error)
        call = call or await stack.enter_async_context(direct(models, options, report))
        page = await stack.enter_async_context(Page(call.engine, page_options, sample=True))
        console.print(_ABOUT)
        console.print(Text.assemble("\n  Watch it at ", (page.url, "bold underline"), "\n"))
        introduced = True
        await call.enrol()
        start = now()
        with suppress(TimeoutError):
            await asyncio.wait_for(call.play(page), seconds)


def describe(event: events.Event) -> str:
    match event:
        case events.SpeechStarted():
            return f"{event.participant} (by {' and '.join(event.evidence)})"
        case events.FaceStarted():
            return _who(event.participant, event.face)
        case events.SpeechEnded() | events.FaceEnded():
            face = event.face if isinstance(event, events.FaceEnded) else None
            length = event.end - event.start
            return f"{_who(event.participant, face)} after {length:.1f} s ({event.reason})"
        case events.FocusChanged():
            subjects = (_who(subject.participant, subject.face) for subject in event.subjects)
            return f"{event.shot}: {' + '.join(subjects)}"
        case events.Enrolled():
            return f"{event.participant} ({event.source})"
        case events.State():
            faces = sum(len(state.faces) for state in event.participants)
            return f"{len(event.participants)} participants, {faces} faces"


def _who(participant: str, face: int | None) -> str:
    return participant if face is None else f"{participant} face {face}"

"""Lets only its user's speech reach a voice assistant."""

import asyncio
import contextlib
import logging
from collections.abc import Collection, Mapping
from typing import Any, Literal

from livekit import rtc
from livekit.agents import AgentSession, UserInputTranscribedEvent
from livekit.agents.utils import log_exceptions
from livekit.agents.utils.audio import silence_frame
from livekit.agents.voice.io import AudioInput
from livekit.agents.voice.room_io import AudioInputOptions, RoomIO

from floorcast.errors import FloorcastError
from floorcast.floor.events import Enrolled, EnrolmentSource
from floorcast.floor.gate import GateOptions
from floorcast.models import ModelOptions, load_voice
from floorcast.voice.stage import Profile, VoiceStage

from .clock import now
from .enrolment import Enrolment, load_profile
from .gate_assistant import Assistant
from .gate_group import Group, NoiseFilter
from .gate_input import GatedInput
from .gate_lane import GateStats, LaneSetup
from .gate_linked import LinkedPerson
from .vad import VAD

logger = logging.getLogger("floorcast")

_FIRST_FRAME_WAIT = 0.3


class TurnGate(rtc.EventEmitter[Literal["enrolled", "speaker_changed", "error"]]):
    """Wraps a started session's audio input, and zeroes the speech of bystanders and echo.

    Emits `enrolled` (an `Enrolled`), `speaker_changed` (an identity) and `error` (the exception,
    when a model fails; audio then passes ungated). It closes with the session.
    """

    def __init__(
        self,
        session: AgentSession[Any],
        *,
        enroll: Enrolment | Mapping[str, Enrolment] | None = None,
        room: rtc.Room | None = None,
        follow: Literal["all"] | Collection[str] | None = None,
        auto_enroll: bool = True,
        camera: bool = True,
        noise_cancellation: NoiseFilter | None = None,
        matching: GateOptions | None = None,
        models: ModelOptions | None = None,
    ) -> None:
        """
        Args:
            enroll: The user's voice, or voices by identity. By default that of the session's
                `floorcast.VAD`, and failing that one learned from the call.
            room: Lets the gate use cameras and `follow`.
            follow: Hear whoever has the floor, among "all" or these identities.
            noise_cancellation: With `follow`, the filter for each microphone.
            models: By default, the voice model is that of the session's `floorcast.VAD`.
        """
        super().__init__()
        if follow is not None:
            _check_follow(follow, room)
        elif noise_cancellation is not None:
            raise FloorcastError("without follow, set noise_cancellation in the session's options")
        self.stats = GateStats()
        self.speaker: str | None = None
        """The identity of the participant whom the session hears, or heard last."""
        self._session = session
        self._voices: dict[str | None, Enrolment | None] = (
            dict(enroll.items()) if isinstance(enroll, Mapping) else {None: enroll}
        )
        self._room = room
        self._follow = follow
        self._auto_enroll = auto_enroll
        self._camera = camera
        self._noise_filter = noise_cancellation
        self._options = matching or GateOptions()
        self._models = models
        self._profiles: dict[str | None, Profile | None] = {}
        self._stage: VoiceStage | None = None
        self._running: asyncio.Task[None] | None = None
        self._closing = False

    async def start(self) -> None:
        """Call it after `session.start()`."""
        if self._stage:
            raise FloorcastError("a TurnGate can be started only once")
        self._source()
        if self._models is None and isinstance(vad := self._session.vad, VAD):
            stage = vad.stage
        else:
            stage = await asyncio.to_thread(load_voice, self._models or ModelOptions())
        self._stage = stage
        assistant = Assistant(self._session, stage, self._on_error)
        try:
            for participant, voice in list(self._voices.items()):
                await self.enroll(voice, participant)
            source = self._source()
        except BaseException:
            assistant.close()
            raise
        self._voices.clear()
        setup = LaneSetup(
            stage=stage,
            models=self._models or ModelOptions(),
            options=self._options,
            assistant=assistant,
            auto_enroll=self._auto_enroll,
            camera=self._camera,
            stats=self.stats,
            given=self._given,
            on_enrolled=self._on_enrolled,
            on_error=self._on_error,
        )
        gated = self._session.input.audio = GatedInput(source)
        self._session.on("close", self._stop)
        ready = asyncio.Event()
        self._running = asyncio.create_task(self._run(setup, source, gated, ready))
        self._running.add_done_callback(lambda _: ready.set())
        await ready.wait()

    async def aclose(self) -> None:
        """Passes on what is held, and gives the session its own input back."""
        self._stop()
        if self._running:
            await asyncio.wait([self._running])

    async def enroll(self, voice: Enrolment | None, participant: str | None = None) -> None:
        """Sets the user's voice, or one participant's. None goes back to automatic enrolment."""
        if participant is None and voice is not None and self._follow is not None:
            raise FloorcastError("with follow, say whose voice it is: enroll={identity: voice}")
        if self._stage is None:
            self._voices[participant] = voice
        elif voice is None:
            self._profiles.pop(participant, None)
        else:
            self._profiles[participant] = await asyncio.to_thread(load_profile, self._stage, voice)
            self._on_enrolled(participant, "given")

    def _source(self) -> AudioInput:
        if self._closing:
            raise FloorcastError("the TurnGate is closed")
        source = self._session.input.audio
        if source is None:
            raise FloorcastError("the session has no audio input: call session.start() first")
        if isinstance(source, GatedInput):
            raise FloorcastError("the session already has a TurnGate")
        return source

    @log_exceptions(logger=logger)
    async def _run(
        self, setup: LaneSetup, source: AudioInput, gated: GatedInput, ready: asyncio.Event
    ) -> None:
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._restore, gated)
            stack.callback(setup.assistant.close)
            people = await self._open(setup, source, gated, stack)
            stack.push_async_callback(people.aclose)
            gated.on_pause = people.release
            ready.set()
            async for frame in source:
                await people.push(frame)

    async def _open(
        self,
        setup: LaneSetup,
        source: AudioInput,
        gated: GatedInput,
        stack: contextlib.AsyncExitStack,
    ) -> LinkedPerson | Group:
        room_io: RoomIO | None = None
        with contextlib.suppress(RuntimeError):
            room_io = self._session.room_io
        if self._follow is None or self._room is None:
            return LinkedPerson(setup, room_io, self._room, gated.send, self._on_speaker)
        # An STT refuses a change of sample rate, so keep to the one that it has had.
        like = silence_frame(0.01, AudioInputOptions().sample_rate)
        with contextlib.suppress(TimeoutError, StopAsyncIteration):
            like = await asyncio.wait_for(anext(source), _FIRST_FRAME_WAIT)
        group = Group(
            setup,
            room_io,
            self._room,
            gated.send_if_attached,
            self._on_speaker,
            only=None if self._follow == "all" else frozenset(self._follow),
            like=like,
            noise_filter=self._noise_filter,
        )

        def on_transcript(event: UserInputTranscribedEvent) -> None:
            if event.is_final:
                group.transcribed()

        self._session.on("user_input_transcribed", on_transcript)
        stack.callback(self._session.off, "user_input_transcribed", on_transcript)
        return group

    async def _restore(self, gated: GatedInput) -> None:
        self._session.off("close", self._stop)
        self._profiles.clear()
        await gated.finish()
        if self._session.input.audio is gated:
            self._session.input.audio = gated.source

    def _stop(self) -> None:
        if not self._closing and self._running:
            self._running.cancel()
        self._closing = True

    def _given(self, participant: str | None) -> Profile | None:
        profile = self._profiles.get(participant) or self._profiles.get(None)
        vad = self._session.vad
        if self._follow is None and isinstance(vad, VAD) and vad.stage is self._stage:
            return profile or vad.profile
        return profile

    def _on_enrolled(self, participant: str | None, source: EnrolmentSource) -> None:
        identity = participant or self.speaker or ""
        self.emit("enrolled", Enrolled(time=now(), participant=identity, source=source))

    def _on_speaker(self, participant: str) -> None:
        if participant != self.speaker:
            self.speaker = participant
            self.emit("speaker_changed", participant)

    def _on_error(self, error: Exception) -> None:
        self.stats.model_errors += 1
        logger.error("a model failed; the turn gate does without it for now", exc_info=error)
        self.emit("error", error)


def _check_follow(follow: object, room: rtc.Room | None) -> None:
    if room is None:
        raise FloorcastError("follow needs the room: TurnGate(session, room=ctx.room, follow=...)")
    if follow != "all" and (isinstance(follow, str) or not isinstance(follow, Collection)):
        raise FloorcastError(f'follow must be "all" or a list of identities, not {follow!r}')

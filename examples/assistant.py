"""A voice assistant that only its user can interrupt.

Run it with `python -m livekit.agents start examples/assistant.py`. It needs LIVEKIT_URL,
LIVEKIT_API_KEY and LIVEKIT_API_SECRET of a LiveKit Cloud project, which serves the three models.
"""

from livekit.agents import Agent, AgentServer, AgentSession, JobContext, JobProcess, inference
from livekit.plugins import floorcast


def prewarm(proc: JobProcess) -> None:
    proc.userdata["vad"] = floorcast.VAD.load()


server = AgentServer(setup_fnc=prewarm)


@server.rtc_session()
async def entrypoint(ctx: JobContext) -> None:
    session: AgentSession[None] = AgentSession(
        vad=ctx.proc.userdata["vad"],
        stt=inference.STT("deepgram/nova-3"),
        llm=inference.LLM("openai/gpt-4.1-mini"),
        tts=inference.TTS("cartesia/sonic-3"),
        turn_handling={"turn_detection": "vad", "interruption": {"mode": "vad"}},
    )
    await session.start(Agent(instructions="You are a helpful voice assistant."), room=ctx.room)
    # The gate learns the caller's voice from the call, and closes with the session.
    await floorcast.TurnGate(session, room=ctx.room).start()
    session.say("Hello! How can I help?")

"""The manual's own commands and code, run as they are written."""

import ast
import inspect
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from livekit.agents import Agent, AgentSession
from livekit.plugins import floorcast

from floorcast_agent.cli import app
from floorcast_lab import __main__ as lab
from tests.support.fake_services import FakeLLM, FakeSTT
from tests.support.programs import program

ROOT = Path(__file__).parents[2]
SAMPLE = ROOT / "agent" / "floorcast_agent" / "sample"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    return [
        (page.stem, block)
        for page in PAGES
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)
    ]


COMMANDS = [
    words[1:]
    for _, block in blocks("sh")
    for line in block.replace("\\\n", " ").splitlines()
    if (words := shlex.split(line.partition(" > ")[0], comments=True))[:1] == ["floorcast"]
]


@pytest.fixture
def recordings(tmp_path, monkeypatch, no_hub):
    """The files that the manual names, in the working folder."""
    monkeypatch.chdir(tmp_path)
    for name, source in {
        "meeting.mp4": "studio.mp4",
        "ana.mp4": "laptop.mp4",
        "call.wav": "laptop.mp4",
        "ana.wav": "laptop-enrolment.ogg",
    }.items():
        cut = [program("ffmpeg"), "-v", "error", "-i", SAMPLE / source, "-t", "8"]
        subprocess.run([*cut, *["-c", "copy"] * name.endswith("mp4"), name], check=True)
    shutil.copy("meeting.mp4", "bo.mp4")


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
def test_each_command_has_the_flags_that_it_is_given(words, capsys):
    if words[0] in ("train", "eval"):
        with pytest.raises(SystemExit):
            lab.main([*words[:2], "--help"])
        known = re.findall(r"--[\w-]+", capsys.readouterr().out)
    else:
        command = typer.main.get_command(app).commands[words[0]]
        known = [flag for option in command.params for flag in option.opts]
    assert {word for word in words if word.startswith("--")} <= set(known)


@pytest.mark.parametrize(
    "words",
    [w for w in COMMANDS if w[0] == "analyze" and not {"--voice", "--asd"} & set(w)],
    ids=" ".join,
)
def test_each_analysis_runs(recordings, words):
    done = subprocess.run(
        [Path(sys.executable).with_name("floorcast"), *words], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    events = Path(words[words.index("--events") + 1]).read_text() if "--events" in words else ""
    assert "speech_started" in done.stdout + events
    assert all(Path(word).stat().st_size for word in words if "." in word)


@pytest.mark.room
@pytest.mark.parametrize(
    "code",
    # The published models cannot be downloaded in a test; tests/published stands in for them.
    [pytest.param(code, id=page) for page, code in blocks("python") if page != "published-models"],
)
async def test_each_piece_of_python_runs(recordings, call, code):
    def session_with_fakes(vad, **_):
        session = AgentSession(vad=vad, stt=FakeSTT(), llm=FakeLLM(), turn_handling=turns)
        call.on_close(session.aclose)
        return session

    turns = {"turn_detection": "vad", "interruption": {"mode": "vad"}}
    await call.speaker("ana")
    names = {
        "ctx": SimpleNamespace(room=await call.connect("assistant", agent=True)),
        "agent": Agent(instructions=""),
        "floorcast": floorcast,
        "AgentSession": session_with_fakes,
    }
    if "session" in code.replace("rtc_session", "") and "AgentSession" not in code:
        names["session"] = session_with_fakes(floorcast.VAD.load())
        await names["session"].start(names["agent"], room=names["ctx"].room)
    result = eval(compile(code, "snippet", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), names)
    if inspect.iscoroutine(result):
        await result
    if "TurnGate" in code:
        assert names["session"].input.audio.label == "FloorcastTurnGate"

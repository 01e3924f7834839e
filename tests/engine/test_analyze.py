"""`floorcast analyze`, run as a user runs it."""

import json
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest

from floorcast.floor.events import EVENTS
from floorcast.media.audio import read_audio
from floorcast.media.file import MediaFile
from tests.support.media import ffmpeg


def analyze(*arguments, cwd=None):
    command = [sys.executable, "-m", "floorcast_agent", "analyze", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture(scope="module")
def clip(shared, tmp_path_factory):
    path = tmp_path_factory.mktemp("clip") / "Zoë $x$ room.mp4"
    return ffmpeg(path, "-i", shared / "data/av-scenes/02_pair.mp4", "-t", 6, "-c", "copy")


def test_every_output_of_one_run_agrees(clip, tmp_path):
    flags = ["--scores", "s.jsonl", "--rttm", "a.rttm", "--render", "cut.mp4", "--plot", "who.svg"]
    result = analyze(clip, *flags, cwd=tmp_path)
    assert result.returncode == 0, result.stderr

    events = [EVENTS.validate_json(line) for line in result.stdout.splitlines()]
    assert {"speech_ended", "face_ended", "focus_changed", "state"} <= {e.type for e in events}
    segments = [(e.start, round(e.end - e.start, 3)) for e in events if e.type == "speech_ended"]
    rows = [line.split() for line in (tmp_path / "a.rttm").read_text().splitlines()]
    assert [(float(row[3]), float(row[4])) for row in rows] == segments
    assert {(len(row), row[7]) for row in rows} == {(10, "Zoë_$x$_room")}

    scores = lines(tmp_path / "s.jsonl")
    hops = [score["t"] for score in scores if "voice" in score]
    assert hops[:600] == pytest.approx(np.arange(1, 601) / 100)
    faces = [score for score in scores if "face" in score]
    assert set(faces[0]) == {"participant", "t", "face", "box", "p"}
    assert len({face["face"] for face in faces}) == 2 and len(faces) > 0.95 * 2 * 150

    assert "Zoë $x$ room" in (tmp_path / "who.svg").read_text()
    with av.open(tmp_path / "cut.mp4") as cut:
        assert cut.streams.video[0].frames == pytest.approx(152, abs=4)
    original, rendered = (read_audio(path)[: 5 * 16000] for path in (clip, tmp_path / "cut.mp4"))
    assert np.corrcoef(original, rendered)[0, 1] > 0.95
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(flags[1::2])


def test_boxes_mark_the_speaking_face(clip, tmp_path):
    assert analyze(clip, "--render", tmp_path / "a.mp4", "--boxes").returncode == 0
    green = [
        (np.abs(chunk.picture.bgr().astype(int) - (90, 220, 60)).sum(axis=2) < 60).sum()
        for chunk in list(MediaFile(tmp_path / "a.mp4").video())[::15]
    ]
    assert green[0] < 100 < 1000 < max(green)


def test_an_enrolment_narrows_one_participant(shared, tmp_path):
    scene = shared / "data/pvad-scenes/scene02"
    for name in ("ana", "all"):
        shutil.copy(f"{scene}.mix.ogg", tmp_path / f"{name}.ogg")
    flags = "--enroll", f"ana={scene}.enrol.ogg", "--scores", "s.jsonl", "--events", "e.jsonl"
    result = analyze("ana.ogg", "all.ogg", *flags, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "")
    assert lines(tmp_path / "e.jsonl")[0]["source"] == "given"
    labels = np.array(list(json.loads(scene.with_suffix(".json").read_text())["labels"]))
    ana, everyone = (
        np.array([s["voice"] for s in lines(tmp_path / "s.jsonl") if s["participant"] == name])
        for name in ("ana", "all")
    )
    assert ana[labels == "2"].mean() < 0.5 < ana[labels == "1"].mean()
    assert everyone[labels == "2"].mean() > 0.7


FAULTS = {
    "missing.wav": "missing.wav: No such file",
    "mute.mp4": "mute.mp4 has no audio track",
    "ok.wav --enroll silent.wav": "silent.wav: ",
    "ok.wav --enroll short.wav": "short.wav: ",
    "ok.wav --enroll bo=ok.wav": "no participant 'bo'",
    "ok.wav ok.flac": "would both be the participant 'ok'",
    "ok.wav --scores ok.wav": "it is also an input",
    "ok.wav --rttm nowhere/a.rttm": "cannot write nowhere/a.rttm",
    "ok.wav --render a.mp4": "no file has a video track",
    "ok.wav --activation-threshold 2": "activation_threshold must be between",
}


@pytest.fixture(scope="module")
def faulty(shared, clip, tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    ok = ffmpeg(folder / "ok.wav", "-i", shared / "data/pvad-scenes/scene02.enrol.ogg")
    ffmpeg(folder / "ok.flac", "-i", ok)
    ffmpeg(folder / "short.wav", "-i", ok, "-t", 0.5)
    ffmpeg(folder / "silent.wav", "-i", ok, "-af", "volume=0")
    ffmpeg(folder / "mute.mp4", "-i", clip, "-an", "-c", "copy")
    return folder


@pytest.mark.parametrize("arguments", FAULTS)
def test_a_failed_run_names_the_cause_and_touches_nothing(faulty, arguments):
    (faulty / "events.jsonl").write_text("precious")
    before = {path: path.read_bytes() for path in faulty.iterdir()}
    result = analyze(*arguments.split(), "--events", "events.jsonl", cwd=faulty)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert FAULTS[arguments] in line
    assert {path: path.read_bytes() for path in faulty.iterdir()} == before

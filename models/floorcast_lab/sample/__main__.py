"""`python -m floorcast_lab.sample FOLDER` writes the sample call. Needs espeak-ng and ffmpeg."""

import argparse
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from floorcast.units import FRAME_RATE, SAMPLE_RATE, Floats, Samples
from floorcast_lab.sample import sets
from floorcast_lab.sample.figure import Figure, draw_figure
from floorcast_lab.sample.voices import mouth_shapes, say

SECONDS = 28
LEFT, RIGHT, LAPTOP, BYSTANDER = "en-us+f3", "en+m3", "en-us+m7", "en+f5"
SCRIPT = [
    (1.0, LEFT, "Floorcast tells a video call who is speaking."),
    (5.0, LAPTOP, "It knows my voice, because I have enrolled it."),
    (8.4, RIGHT, "We two share a camera, so it watches our lips."),
    (12.0, BYSTANDER, "Has anybody seen my keys?"),
    (14.4, LEFT, "That was a bystander, so the picture did not move."),
    (18.2, LAPTOP, "And a fast exchange?"),
    (19.8, RIGHT, "We share the screen."),
    (21.3, LAPTOP, "With no ping pong?"),
    (22.8, RIGHT, "None at all, until one of us has the floor again."),
]
ENROLMENT = (
    "This is how I sound when I speak. A few ordinary sentences are enough to learn a voice."
)
FIGURES = {
    LEFT: Figure(
        at=(235, 240),
        size=68,
        skin=(168, 112, 80),
        lips=(140, 62, 62),
        eyes=(74, 44, 28),
        hair=(44, 32, 32),
        curly=True,
        shirt=(232, 176, 68),
        phase=0.4,
    ),
    RIGHT: Figure(
        at=(725, 232),
        size=70,
        skin=(236, 188, 158),
        lips=(192, 112, 104),
        eyes=(70, 112, 132),
        hair=(122, 78, 48),
        curly=False,
        shirt=(196, 88, 76),
        phase=2.1,
    ),
    LAPTOP: Figure(
        at=(480, 225),
        size=92,
        skin=(212, 160, 122),
        lips=(172, 96, 88),
        eyes=(84, 60, 36),
        hair=(40, 36, 44),
        curly=False,
        shirt=(60, 124, 124),
        phase=3.3,
    ),
}
_FFMPEG = ["ffmpeg", "-y", "-loglevel", "error"]
_RAW_AUDIO = ["-f", "f32le", "-ar", str(SAMPLE_RATE), "-ac", "1", "-i"]
_OPUS = ["-c:a", "libopus", "-b:a", "32k", "-fflags", "+bitexact"]


def track(voice: str) -> Samples:
    samples = np.zeros(SECONDS * SAMPLE_RATE, np.float32)
    for start, speaker, text in SCRIPT:
        if speaker == voice:
            words = say(voice, text)
            samples[round(start * SAMPLE_RATE) :][: len(words)] += words
    return samples


def pictures(room: Floats, tracks: dict[str, Samples]) -> Iterator[bytes]:
    mouths = {voice: mouth_shapes(tracks[voice]) for voice in tracks if voice in FIGURES}
    for frame in range(SECONDS * FRAME_RATE):
        image = room.copy()
        for voice, (opening, spread) in mouths.items():
            time = frame / FRAME_RATE
            draw_figure(image, FIGURES[voice], time, SECONDS, opening[frame], spread[frame])
        yield image.round().astype(np.uint8).tobytes()


def with_room_tone(samples: Samples) -> bytes:
    """No microphone gives digital silence."""
    hiss = np.random.default_rng(0).normal(0, 10 ** (-66 / 20), len(samples))
    return (samples + hiss).astype("<f4").tobytes()


def write_camera(path: Path, room: Floats, voices: list[str]) -> None:
    tracks = {voice: track(voice) for voice in voices}
    size = f"{sets.WIDTH}x{sets.HEIGHT}"
    video = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", size, "-r", str(FRAME_RATE), "-i", "-"]
    h264 = ["-c:v", "libx264", "-pix_fmt", "yuv420p", "-crf", "24", "-threads", "1"]
    with NamedTemporaryFile() as sound:
        sound.write(with_room_tone(np.sum(list(tracks.values()), axis=0)))
        sound.flush()
        command = [*_FFMPEG, *video, *_RAW_AUDIO, sound.name, *h264, *_OPUS, str(path)]
        with subprocess.Popen(command, stdin=subprocess.PIPE) as ffmpeg:
            assert ffmpeg.stdin is not None
            ffmpeg.stdin.writelines(pictures(room, tracks))
    if ffmpeg.returncode:
        raise subprocess.CalledProcessError(ffmpeg.returncode, command)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    write_camera(folder / "studio.mp4", sets.studio(), [LEFT, RIGHT])
    write_camera(folder / "laptop.mp4", sets.study(), [LAPTOP, BYSTANDER])
    command = [*_FFMPEG, *_RAW_AUDIO, "-", *_OPUS, str(folder / "laptop-enrolment.ogg")]
    subprocess.run(command, input=with_room_tone(say(LAPTOP, ENROLMENT)), check=True)


if __name__ == "__main__":
    main()

"""Recordings named by an `--enroll` flag."""

from pathlib import Path

from floorcast.errors import FloorcastError
from floorcast.media.audio import load_samples
from floorcast.voice.stage import Profile, VoiceStage


def read_enrolment(stage: VoiceStage, path: Path) -> Profile:
    """A refusal names the file, since a command may be given several."""
    samples = load_samples(path)
    try:
        return stage.enroll(samples)
    except FloorcastError as error:
        raise FloorcastError(f"{path}: {error}") from error

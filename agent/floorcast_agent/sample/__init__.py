"""The demo's call: synthetic voices and drawn faces, made by `python -m floorcast_lab.sample`."""

from pathlib import Path

_FOLDER = Path(__file__).parent

CAMERAS = {"studio": _FOLDER / "studio.mp4", "laptop": _FOLDER / "laptop.mp4"}
"""Two people share the studio. The laptop's microphone also hears a bystander."""
ENROLMENTS = {"laptop": _FOLDER / "laptop-enrolment.ogg"}

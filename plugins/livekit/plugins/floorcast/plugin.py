"""Registers Floorcast with LiveKit Agents, for `python -m livekit.agents download-files`."""

import logging
from importlib.metadata import version

from livekit.agents import Plugin

from floorcast.faces.detector import load_face_detector


class FloorcastPlugin(Plugin):
    def __init__(self) -> None:
        logger = logging.getLogger("floorcast")
        super().__init__("floorcast", version("floorcast"), "livekit.plugins.floorcast", logger)

    def download_files(self) -> None:
        """Fetches the one file that the defaults would otherwise fetch in the first call."""
        load_face_detector("auto")

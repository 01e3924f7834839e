"""Floorcast for LiveKit Agents.

`from livekit.plugins import floorcast` hides the core package of the same name, so the core's
event and option types are here too.
"""

import threading

from livekit.agents import Plugin

from floorcast.errors import FloorcastError
from floorcast.floor.director import DirectorOptions
from floorcast.floor.events import (
    EVENTS,
    TOPIC,
    Enrolled,
    Event,
    FaceEnded,
    FaceStarted,
    FaceState,
    Focus,
    FocusChanged,
    ParticipantState,
    SpeechEnded,
    SpeechStarted,
    State,
    Subject,
)
from floorcast.floor.floor import FloorOptions
from floorcast.floor.gate import GateOptions
from floorcast.floor.hysteresis import SpeechOptions
from floorcast.models import ModelOptions, Models, load_models

from .metrics import RoomReport
from .monitor import RoomMonitor
from .plugin import FloorcastPlugin
from .turn_gate import TurnGate
from .vad import VAD
from .vad_segments import VADEndEvent

__all__ = [
    "EVENTS",
    "TOPIC",
    "VAD",
    "DirectorOptions",
    "Enrolled",
    "Event",
    "FaceEnded",
    "FaceStarted",
    "FaceState",
    "FloorOptions",
    "FloorcastError",
    "Focus",
    "FocusChanged",
    "GateOptions",
    "ModelOptions",
    "Models",
    "ParticipantState",
    "RoomMonitor",
    "RoomReport",
    "SpeechEnded",
    "SpeechOptions",
    "SpeechStarted",
    "State",
    "Subject",
    "TurnGate",
    "VADEndEvent",
    "load_models",
]

# LiveKit refuses any other thread, where it is too late for preloading anyway.
if threading.current_thread() is threading.main_thread():
    Plugin.register_plugin(FloorcastPlugin())

"""Chooses, loads and warms the models."""

from dataclasses import dataclass
from functools import cache

from floorcast.asd.bundled import BundledDetector
from floorcast.asd.stage import VideoStage
from floorcast.faces.detector import load_face_detector
from floorcast.voice.bundled import BundledVoice
from floorcast.voice.stage import VoiceStage


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    models: str = "bundled"
    voice: str | None = None
    asd: str | None = None
    faces: str = "auto"
    verifier: str | None = None
    device: str = "auto"


@dataclass(frozen=True)
class Models:
    voice: VoiceStage
    video: VideoStage
    names: dict[str, str]


@cache
def load_voice(options: ModelOptions) -> VoiceStage:
    return VoiceStage(BundledVoice())


@cache
def load_models(options: ModelOptions) -> Models:
    faces, asd = load_face_detector(options.faces), BundledDetector()
    names = {"voice": "bundled", "asd": asd.name, "faces": faces.name}
    return Models(load_voice(options), VideoStage(faces, asd), names)

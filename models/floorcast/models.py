"""Chooses, loads and warms the models. A process keeps one copy of each."""

import logging
import threading
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from floorcast.asd.bundled import BundledDetector
from floorcast.asd.cast import VARIANTS, load_cast
from floorcast.asd.model import SceneFrame, SpeakerDetector
from floorcast.asd.stage import VideoStage
from floorcast.errors import FloorcastError
from floorcast.faces.detector import load_face_detector
from floorcast.picture import Picture
from floorcast.runtime.devices import Device, choose_device
from floorcast.runtime.published import MODEL_FILE, require
from floorcast.units import FRAME_SAMPLES
from floorcast.voice.bundled import BundledVoice
from floorcast.voice.encoder import SpeakerEncoder
from floorcast.voice.firered import FireRedVoice
from floorcast.voice.model import VoiceModel
from floorcast.voice.stage import VoiceStage
from floorcast.voice.verifier import SpeakerVerifier

logger = logging.getLogger("floorcast")
# Rooms that start together must not each load a copy, and voice never waits for video.
_loading_voice, _loading_video = threading.Lock(), threading.Lock()


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    models: str = "bundled"
    """Or "published", which is short for voice="firered" and asd="cast"."""
    voice: str | None = None
    """The personal VAD: "bundled" or "firered"."""
    asd: str | None = None
    """The active speaker detector: "bundled", "cast" or "cast-msdwild"."""
    faces: str = "auto"
    """The face detector: "auto", "yunet", "mtcnn", or YuNet's folder or file."""
    verifier: str | None = None
    """A large encoder that checks enrolled voices: "ecapa", or the path of one in ONNX."""
    device: str = "auto"
    """Where CAST-ASD and the large encoders run: "auto", "cpu" or "cuda"."""

    def __post_init__(self) -> None:
        _check_choice("models", self.models, ("bundled", "published"))
        _check_choice("voice", self.voice_name, ("bundled", "firered"))
        _check_choice("asd", self.asd_name, ("bundled", *VARIANTS))
        _check_choice("device", self.device, ("auto", "cpu", "cuda"))

    @property
    def voice_name(self) -> str:
        return self.voice or ("firered" if self.models == "published" else "bundled")

    @property
    def asd_name(self) -> str:
        return self.asd or ("cast" if self.models == "published" else "bundled")


@dataclass(frozen=True)
class Models:
    voice: VoiceStage
    video: VideoStage
    names: dict[str, str]


def load_voice(options: ModelOptions) -> VoiceStage:
    with _loading_voice:
        return _voice_stage(options.voice_name, options.verifier, options.device)


def load_models(options: ModelOptions) -> Models:
    voice = load_voice(options)
    with _loading_video:
        video = _video_stage(options.asd_name, options.faces, options.device)
    names = {"voice": options.voice_name, "asd": options.asd_name}
    names["faces"] = video.face_detector.name
    if options.verifier:
        # The names are published to the room, where a path does not belong.
        names["verifier"] = Path(options.verifier).stem
    return Models(voice, video, names)


def _check_choice(option: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise FloorcastError(f"{option} must be one of {', '.join(choices)}, not {value!r}")


def _device(wanted: str, is_used: bool) -> Device:
    """Looks for a GPU only if a model could use it, or the user insists on one."""
    return choose_device(wanted) if is_used or wanted == "cuda" else Device.CPU


@cache
def _voice_stage(name: str, verifier: str | None, wanted: str) -> VoiceStage:
    cuda = _device(wanted, name == "firered" or bool(verifier)) is Device.ONNX_CUDA
    model: VoiceModel
    if name == "firered":
        model = FireRedVoice(require(name) / MODEL_FILE, _encoder("ecapa", cuda))
    else:
        model = BundledVoice()
    stage = VoiceStage(model, SpeakerVerifier(_encoder(verifier, cuda)) if verifier else None)
    stage.process({stage.new_stream(): np.zeros(FRAME_SAMPLES, np.float32)})
    return stage


@cache
def _encoder(choice: str, cuda: bool) -> SpeakerEncoder:
    if choice == "ecapa":
        return SpeakerEncoder(require(choice) / MODEL_FILE, cuda)
    if not Path(choice).is_file():
        raise FloorcastError(f"the verifier must be ecapa or an ONNX file, not {str(choice)!r}")
    return SpeakerEncoder(Path(choice), cuda)


@cache
def _video_stage(name: str, faces: str, wanted: str) -> VideoStage:
    device = _device(wanted, name in VARIANTS)
    detector: SpeakerDetector
    if name in VARIANTS:
        detector = load_cast(name, device)
        logger.info("%s runs on %s", name, device.value)
    else:
        detector = BundledDetector()
    stage = VideoStage(load_face_detector(faces), detector)
    _warm(stage)
    return stage


def _warm(stage: VideoStage) -> None:
    picture = Picture.from_bgr(np.zeros((360, 640, 3), np.uint8))
    stage.face_detector.scan(picture)
    frame = SceneFrame(np.zeros(FRAME_SAMPLES, np.float32), picture.grey, {0: (0.4, 0.3, 0.2, 0.4)})
    state = stage.speaker_detector.new_state()
    # Mimi first runs on the third frame.
    for _ in range(3):
        stage.speaker_detector.step([state], [frame])

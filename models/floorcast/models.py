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
from floorcast.units import FRAME_SAMPLES, SAMPLE_RATE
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
    """The personal VAD: "bundled", "firered", or a folder from `floorcast train voice`."""
    asd: str | None = None
    """The speaker detector: "bundled", "cast", "cast-msdwild", or a file from `train faces`."""
    faces: str = "auto"
    """The face detector: "auto", "yunet", "mtcnn", or YuNet's folder or file."""
    verifier: str | None = None
    """A large encoder that checks enrolled voices: "ecapa", or the path of one in ONNX."""
    device: str = "auto"
    """Where CAST-ASD and the large encoders run: "auto", "cpu" or "cuda"."""

    def __post_init__(self) -> None:
        _check_choice("models", self.models, ("bundled", "published"))
        _check_choice("voice", self.voice_name, ("bundled", "firered"), or_path=True)
        _check_choice("asd", self.asd_name, ("bundled", *VARIANTS), or_path=True)
        _check_choice("verifier", self.verifier or "ecapa", ("ecapa",), or_path=True)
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
    on_gpu: bool = False


def load_voice(options: ModelOptions) -> VoiceStage:
    with _loading_voice:
        return _voice_stage(options.voice_name, options.verifier, _encoders_on_cuda(options))


def load_models(options: ModelOptions) -> Models:
    voice = load_voice(options)
    device = _device(options.device, options.asd_name in VARIANTS)
    with _loading_video:
        video = _video_stage(options.asd_name, options.faces, device)
    # The names are published to the room, where a path does not belong.
    names = {"voice": voice.model.name, "asd": video.speaker_detector.name}
    names["faces"] = video.face_detector.name
    if options.verifier:
        names["verifier"] = Path(options.verifier).stem
    return Models(voice, video, names, device is not Device.CPU or _encoders_on_cuda(options))


def _check_choice(option: str, value: str, names: Collection[str], or_path: bool = False) -> None:
    if value not in names and not (or_path and Path(value).exists()):
        choices = [*names, *["a path that exists"] * or_path]
        raise FloorcastError(f"{option} must be {' or '.join(choices)}, not {str(value)!r}")


def _device(wanted: str, is_used: bool) -> Device:
    """Looks for a GPU only if a model could use it, or the user insists on one."""
    device = _chosen_device(wanted) if is_used or wanted == "cuda" else Device.CPU
    return device if is_used else Device.CPU


_chosen_device = cache(choose_device)


def _encoders_on_cuda(options: ModelOptions) -> bool:
    is_used = options.voice_name == "firered" or bool(options.verifier)
    return _device(options.device, is_used) is Device.ONNX_CUDA


@cache
def _voice_stage(name: str, verifier: str | None, cuda: bool) -> VoiceStage:
    model: VoiceModel
    if name == "firered":
        model = FireRedVoice(require(name) / MODEL_FILE, _encoder("ecapa", cuda))
    else:
        model = BundledVoice() if name == "bundled" else BundledVoice(Path(name))
    stage = VoiceStage(model, SpeakerVerifier(_encoder(verifier, cuda)) if verifier else None)
    stage.process({stage.new_stream(): np.zeros(SAMPLE_RATE // 10, np.float32)})
    return stage


@cache
def _encoder(choice: str, cuda: bool) -> SpeakerEncoder:
    return SpeakerEncoder(require(choice) / MODEL_FILE if choice == "ecapa" else Path(choice), cuda)


@cache
def _video_stage(name: str, faces: str, device: Device) -> VideoStage:
    detector: SpeakerDetector
    if name in VARIANTS:
        detector = load_cast(name, device)
        logger.info("%s runs on %s", name, device.value)
    else:
        detector = BundledDetector() if name == "bundled" else BundledDetector(Path(name))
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

"""Flags that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

import typer

from floorcast.floor.hysteresis import SpeechOptions
from floorcast_agent.commands.page_flags import page_options
from floorcast_agent.commands.room_flags import room_agent

if TYPE_CHECKING:
    from floorcast.floor.floor import FloorOptions
    from floorcast.models import ModelOptions


def _model_flag(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Models")


def _decision_flag(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="Decisions")


def _model_options(
    models: Annotated[str, _model_flag("bundled or published.")] = "bundled",
    voice: Annotated[
        str | None, _model_flag("Personal VAD: bundled, firered, or a folder you trained.")
    ] = None,
    asd: Annotated[
        str | None,
        _model_flag("Speaker detector: bundled, cast, cast-msdwild, or a file you trained."),
    ] = None,
    faces: Annotated[
        str, _model_flag("Face detector: auto, yunet, mtcnn, or a folder with YuNet.")
    ] = "auto",
    verifier: Annotated[str | None, _model_flag("ecapa, or a speaker encoder in ONNX.")] = None,
    device: Annotated[str, _model_flag("auto, cpu or cuda.")] = "auto",
) -> "ModelOptions":
    from floorcast.models import ModelOptions

    return ModelOptions(
        models=models, voice=voice, asd=asd, faces=faces, verifier=verifier, device=device
    )


def _floor_options(
    activation_threshold: Annotated[
        float, _decision_flag("Probability at which speech starts.")
    ] = SpeechOptions.activation_threshold,
    min_speech_duration: Annotated[
        float, _decision_flag("Seconds of speech that confirm a start.")
    ] = SpeechOptions.min_speech_duration,
    min_silence_duration: Annotated[
        float, _decision_flag("Seconds of silence that end speech.")
    ] = SpeechOptions.min_silence_duration,
    prefix_padding_duration: Annotated[
        float, _decision_flag("Seconds between padded_start and start.")
    ] = SpeechOptions.prefix_padding_duration,
    min_shot_duration: Annotated[
        float | None, _decision_flag("Seconds that a shot lasts at least.")
    ] = None,
) -> "FloorOptions":
    from floorcast.floor.director import DirectorOptions
    from floorcast.floor.floor import FloorOptions

    speech = SpeechOptions(
        activation_threshold=activation_threshold,
        min_speech_duration=min_speech_duration,
        min_silence_duration=min_silence_duration,
        prefix_padding_duration=prefix_padding_duration,
    )
    if min_shot_duration is None:
        return FloorOptions(speech=speech)
    return FloorOptions(
        speech=speech, director=DirectorOptions(min_shot_duration=min_shot_duration)
    )


_GROUPS: dict[str, Callable[..., object]] = {
    "model_options": _model_options,
    "floor_options": _floor_options,
    "agent": room_agent,
    "page": page_options,
}


def with_shared_flags(command: Callable[..., object]) -> Callable[..., object]:
    """Shows a command's parameters that are named in `_GROUPS` to Typer as those groups' flags."""
    own = inspect.signature(command).parameters
    makers = {name: with_shared_flags(_GROUPS[name]) for name in own if name in _GROUPS}
    groups = {name: inspect.signature(maker).parameters for name, maker in makers.items()}

    @wraps(command)
    def run(**given: Any) -> object:
        for name, flags in groups.items():
            given[name] = makers[name](**{flag: given.pop(flag) for flag in flags})
        return command(**given)

    parameters = [parameter for name, parameter in own.items() if name not in groups]
    parameters += [flag for flags in groups.values() for flag in flags.values()]
    keywords = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run

"""Reads the makers' weight files into this package's modules, or says why it cannot."""

import pickle
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from floorcast.errors import FloorcastError
from floorcast_lab.published.cast import CastStep
from floorcast_lab.published.mimi import MimiStep

# Each table rewrites our name of a tensor into the makers', one rule after another.
_CAST_NAMES = {
    r"^visual\.norm": "norm_visual",
    r"^visual\.stem_norm": "visual.frontend.frontend3D.1",
    r"^visual\.stem": "visual.frontend.frontend3D.0",
    r"^visual\.layer": "visual.frontend.resnet.layer",
    r"time_blocks\.(\d)\.input_norm": r"tcn.net.\1.net.1",
    r"time_blocks\.(\d)\.taps": r"tcn.net.\1.net.2.weight",
    r"time_blocks\.(\d)\.prelu": r"tcn.net.\1.net.3",
    r"time_blocks\.(\d)\.norm\.weight": r"tcn.net.\1.net.4.gamma",
    r"time_blocks\.(\d)\.norm\.bias": r"tcn.net.\1.net.4.beta",
    r"time_blocks\.(\d)\.mix": r"tcn.net.\1.net.5",
    r"^visual\.narrow_norm": "visual.conv1d.net.1",
    r"^visual\.narrow": "visual.conv1d.net.0",
    r"^visual\.project": "visual.conv1d.net.3",
    r"^visual\.": "visual_encoder.",
    r"^audio_(proj|norm)": r"audio_frontend.\1",
    r"speaker_pass\.(\w*proj)": r"face_attn.0.\1",
    r"speaker_pass\.attention_norm": "ln_face.0",
    r"speaker_pass\.expand": "ffn.0.0",
    r"speaker_pass\.reduce": "ffn.0.3",
    r"speaker_pass\.output_norm": "ln_ffn.0",
    r"_query\.(\w*proj)": r"_query.mha_cross.\1",
    r"_query\.attention_norm": "_query.ln_cross_query",
    r"(fusion|time_pass)\.(\w*proj)": r"\1.mha.\2",
    r"attention_norm": "ln_self_attn",
    r"expand": "ffnetwork.0",
    r"reduce": "ffnetwork.3",
    r"output_norm": "ln_ffnetwork",
    r"^audio_query": "cross_v2a.layers.0",
    r"^visual_query": "cross_a2v.layers.0",
    r"^fusion": "transformer.layers.0",
    r"time_pass": "temporal.0.layers.0",
    r"^cast": "cross_track",
    r"^head_norm": "av_head.norm",
    r"^head": "av_head.linear",
    r"^": "model.",
}
_CAST_UNUSED = r"model\.(audio_head|visual_head|audio_frontend\.encoder|.*layer1\.downsample)\."
_MIMI_NAMES = {
    r"^convs\.first": "encoder.layers.0.conv",
    **{rf"^convs\.narrow{n}": f"encoder.layers.{3 * n + 1}.block.1.conv" for n in range(4)},
    **{rf"^widen\.{n}": f"encoder.layers.{3 * n + 1}.block.3.conv" for n in range(4)},
    **{rf"^convs\.stride{n}": f"encoder.layers.{3 * n + 3}.conv" for n in range(4)},
    r"^convs\.last": "encoder.layers.14.conv",
    r"^convs\.downsample": "downsample.conv",
    r"^layers": "encoder_transformer.layers",
    r"(._proj)": r"self_attn.\1",
    r"(fc\d)": r"mlp.\1",
    r"_scale$": "_scale.scale",
}
_MIMI_UNUSED = r"decoder|quantizer|upsample"


def read_cast(path: Path, window: int) -> CastStep:
    checkpoint = read_torch_file(path)
    if not isinstance(checkpoint.get("state_dict"), Mapping):
        raise FloorcastError(f"{path.name} is not a CAST-ASD checkpoint: it has no state_dict")
    settings = (checkpoint.get("hyper_parameters") or {}).get("asd") or {}
    # The settings may have been stripped from a released file, so its name counts too.
    if not settings.get("causal", True) or path.stem.endswith("_offline"):
        raise FloorcastError(
            f"{path.name} is an offline checkpoint: it was trained to see future frames, "
            "so it cannot stream"
        )
    step = CastStep(window)
    _load(step, checkpoint["state_dict"], _CAST_NAMES, _CAST_UNUSED, path)
    return step


def read_mimi(path: Path) -> MimiStep:
    try:
        tensors = load_file(path)
    except SafetensorError as error:
        raise FloorcastError(f"cannot read {path.name}: {error}") from error
    step = MimiStep()
    tensors["convs.upsample.weight"] = step.state_dict()["convs.upsample.weight"].transpose(1, 2)
    _load(step, tensors, _MIMI_NAMES, _MIMI_UNUSED, path)
    return step


def read_torch_file(path: Path) -> Mapping[str, Any]:
    """Tensors and plain data only: nothing in the file is executed."""
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise FloorcastError(
            f"{path.name} is not a plain torch checkpoint, and loading it could run code"
        ) from error
    except (RuntimeError, EOFError, OSError, KeyError, IndexError, ValueError) as error:
        raise FloorcastError(f"{path.name} is cut short or is no torch checkpoint") from error
    if not isinstance(content, Mapping):
        raise FloorcastError(f"{path.name} holds no named tensors")
    return content


def check_tensors(
    found: Mapping[str, Tensor], expected: Mapping[str, Tensor], path: Path, unused: str = "$^"
) -> None:
    """Refuses a file whose keys or shapes differ from `expected`. Axes of length 1 are ignored."""

    def refuse(keys: Collection[str], fault: str) -> None:
        if keys:
            more = f" and {len(keys) - 1} more" if len(keys) > 1 else ""
            raise FloorcastError(f"{path.name} does not match the model: {fault} {min(keys)}{more}")

    refuse(expected.keys() - found.keys(), "it lacks")
    refuse([key for key in found.keys() - expected.keys() if not re.match(unused, key)], "it adds")
    misshapen = [k for k, v in expected.items() if found[k].squeeze().shape != v.squeeze().shape]
    refuse(misshapen, "the shape is wrong for")


def _load(
    module: nn.Module,
    tensors: Mapping[str, Tensor],
    rules: Mapping[str, str],
    unused: str,
    path: Path,
) -> None:
    def rename(name: str) -> str:
        for ours, theirs in rules.items():
            name = re.sub(ours, theirs, name)
        return name

    expected = {rename(name): tensor for name, tensor in module.state_dict().items()}
    # Our convolutions over time keep their channels last.
    found = {key: t.transpose(1, 2) if t.dim() == 3 else t for key, t in tensors.items()}
    check_tensors(found, expected, path, unused)
    for key, tensor in expected.items():
        tensor.copy_(found[key].reshape(tensor.shape))

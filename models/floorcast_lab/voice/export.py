"""Writes the trained networks as the ONNX files that BundledVoice loads."""

from pathlib import Path

import torch
from torch import Tensor, nn

from floorcast.voice.bundled import weight_file
from floorcast.voice.layout import BANDS, BLOCK_HOPS, CHANGE_HOPS, PATCH_HOPS, SILERO_WINDOW
from floorcast_lab.export import export_onnx
from floorcast_lab.voice.encoder import EMBEDDING, Encoder
from floorcast_lab.voice.matcher import Matcher
from floorcast_lab.voice.speech import CONTEXT
from floorcast_lab.voice.train_speech import PlainVad


def export_voice(vad: PlainVad, encoder: Encoder, matcher: Matcher, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)

    def write(
        part: str, network: nn.Module, shapes: dict[str, tuple[int, ...]], outputs: list[str]
    ) -> None:
        # Only the hop network and the encoder take sequences; the others step once a block.
        sequences = {name: [0, 1] for name in shapes if part in ("hops", "encoder")}
        inputs: dict[str, Tensor] = {name: torch.zeros(2, *shape) for name, shape in shapes.items()}
        inputs["state"] = torch.zeros(2, network.state_size)  # type: ignore[arg-type]
        export_onnx(network, weight_file(folder, part), inputs, [*outputs, "next"], sequences)

    write("listener", vad.listener, {"windows": (1, SILERO_WINDOW)}, ["context"])
    hop_shapes = {"mel": (CHANGE_HOPS + BLOCK_HOPS, BANDS), "context": (BLOCK_HOPS, CONTEXT)}
    write("hops", vad.hops, {**hop_shapes}, ["speech", "logit"])
    write("encoder", encoder, {"patches": (3, PATCH_HOPS, BANDS)}, ["evidence"])
    match_shapes = {"evidence": (1, EMBEDDING), "heard": (1, 2), "target": (EMBEDDING,)}
    write("matcher", matcher, match_shapes, ["match", "first_look"])

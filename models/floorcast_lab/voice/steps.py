"""The networks joined into the three fixed-size steps that stream, and their export."""

from pathlib import Path

import onnx_ir as ir
import torch
from onnx_ir.passes.common import RemoveUnusedNodesPass
from torch import Tensor, nn

from floorcast.units import HOP_SAMPLES
from floorcast.voice.layout import BLOCK_HOPS, BLOCK_SAMPLES, HISTORY_SAMPLES, weight_file
from floorcast.voice.mel import SILENCE
from floorcast_lab.export import export_onnx
from floorcast_lab.voice import silero
from floorcast_lab.voice.encoder import EMBEDDING, PATCH_HOPS, Encoder, level_of
from floorcast_lab.voice.features import BANDS, BlockMel
from floorcast_lab.voice.matcher import Matcher
from floorcast_lab.voice.speech import CHANGE_HOPS, CONTEXT, HopNetwork, Listener
from floorcast_lab.voice.train_speech import PlainVad

_PAST_HOPS = PATCH_HOPS - BLOCK_HOPS
_SPEECH_STATE = (_PAST_HOPS * BANDS, CONTEXT, HopNetwork.state_size, Listener.state_size)


class SpeechStep(nn.Module):
    """A block of samples to each hop's probability of speech, and the encoder's patch."""

    def __init__(self, vad: PlainVad) -> None:
        super().__init__()
        self.mel = BlockMel()
        self.vad = vad

    def forward(self, samples: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        past, old, hops_state, listener_state = state.split_with_sizes(_SPEECH_STATE, 1)
        patch = self._after(past, samples)
        new, listener_state = self.vad.listener(samples[:, None, -silero.WINDOW :], listener_state)
        context = torch.cat([old[:, None]] * (BLOCK_HOPS - 1) + [new], 1)
        speech, _, hops_state = self.vad.hops(_for_hops(patch), context, hops_state)
        past = patch[:, BLOCK_HOPS:].flatten(1) - SILENCE
        return speech, patch, torch.cat([past, new.flatten(1), hops_state, listener_state], 1)

    def _after(self, past: Tensor, samples: Tensor) -> Tensor:
        # Mel frames are kept relative to silence, so that a state of zeros has heard nothing.
        return torch.cat([past.reshape(-1, _PAST_HOPS, BANDS) + SILENCE, self.mel(samples)], 1)


class EarlyStep(SpeechStep):
    """The same probabilities for the first hops of a block that is not finished yet."""

    def forward(self, samples: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        past, old, hops_state, _ = state.split_with_sizes(_SPEECH_STATE, 1)
        context = torch.cat([old[:, None]] * (BLOCK_HOPS - 1), 1)
        return (self.vad.hops(_for_hops(self._after(past, samples)), context, hops_state)[0],)


def _for_hops(mel: Tensor) -> Tensor:
    return mel[:, _PAST_HOPS - CHANGE_HOPS :]


class SpeakerStep(nn.Module):
    """A patch to the probability that whoever speaks is the target, and the patch's evidence."""

    def __init__(self, encoder: Encoder, matcher: Matcher) -> None:
        super().__init__()
        self.encoder = encoder
        self.matcher = matcher
        self.sizes = [encoder.state_size, matcher.state_size]

    def forward(
        self, patch: Tensor, speech: Tensor, target: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        encoder_state, matcher_state = state.split_with_sizes(self.sizes, 1)
        patches = patch[:, None]
        evidence, encoder_state = self.encoder(patches, encoder_state)
        evidence, level = evidence.flatten(1), level_of(patches).flatten(1)
        logit, matcher_state = self.matcher(
            evidence, speech.mean(1, keepdim=True), level, target, matcher_state
        )
        return logit.sigmoid(), evidence, torch.cat([encoder_state, matcher_state], 1)


def export_voice(vad: PlainVad, encoder: Encoder, matcher: Matcher, folder: Path) -> None:
    def write(part: str, step: nn.Module, outputs: list[str], **shapes: tuple[int, ...]) -> None:
        inputs = {name: torch.zeros(2, *shape) for name, shape in shapes.items()}
        export_onnx(step, weight_file(folder, part), inputs, outputs)
        _trim(weight_file(folder, part))

    samples, state = HISTORY_SAMPLES + BLOCK_SAMPLES, (sum(_SPEECH_STATE),)
    write("speech", SpeechStep(vad), ["speech", "patch", "next"], samples=(samples,), state=state)
    write("early", EarlyStep(vad), ["speech"], samples=(samples - HOP_SAMPLES,), state=state)
    speaker = SpeakerStep(encoder, matcher)
    write(
        "speaker",
        speaker,
        ["match", "evidence", "next"],
        patch=(PATCH_HOPS, BANDS),
        speech=(BLOCK_HOPS,),
        target=(EMBEDDING,),
        state=(sum(speaker.sizes),),
    )


def _trim(path: Path) -> None:
    """The exporter spends eleven nodes on dropping a recurrent layer's direction axis. Use one."""
    model = ir.load(path)
    axis = ir.val("direction_axis", const_value=ir.tensor([1], ir.DataType.INT64, "direction_axis"))
    model.graph.register_initializer(axis)
    for layer in [node for node in model.graph if node.op_type in ("GRU", "LSTM")]:
        transposes = [node for node in layer.successors() if node.op_type == "Transpose"]
        for node in [node for transpose in transposes for node in transpose.successors()]:
            if node.op_type == "Reshape":
                node.op_type = "Squeeze"
                node.attributes.clear()
                node.replace_input_with(0, layer.outputs[0])
                node.replace_input_with(1, axis)
    RemoveUnusedNodesPass()(model)
    ir.save(model, path)

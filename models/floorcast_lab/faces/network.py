"""The bundled detector. docs/face-model.md describes it in words."""

from pathlib import Path
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from floorcast.asd.bundled import MEL
from floorcast.asd.motion import MOTION_SIZE
from floorcast.asd.peers import peer_table
from floorcast.units import FRAME_SAMPLES
from floorcast_lab.cast_block import CastBlock
from floorcast_lab.export import export_onnx
from floorcast_lab.faces.encoders import (
    ACTIVITY,
    HOPS,
    Encoding,
    MouthEncoder,
    SincBands,
    SoundEncoder,
)
from floorcast_lab.faces.timeline import Step, Timeline

Mixer = Literal["cast", "roster", "none"]
Audio = Literal["mel", "sinc"]

EARLIEST, LATEST = -7, 10
"""The range of offsets searched: how many frames the sound lags the lips."""
LAGS = LATEST - EARLIEST + 1

# Time constants, in frames.
_RECENT_SPANS = (2.0, 6.0, 20.0)
_VOICE_SPANS = (30.0, 500.0)
_OFFSET_SPAN = 500.0
_MEASURES = len(_RECENT_SPANS) + len(_VOICE_SPANS)
_GUESSES = 2
WIDTH = 64
_ROSTER = 3


class Outputs(NamedTuple):
    logit: Tensor
    own_logit: Tensor
    """Before the face has seen the other faces."""
    lag_logits: Tensor
    sound: Encoding
    mouth: Encoding
    voice: Tensor


class LipSync(nn.Module):
    """Measures the match of lips and sound at every lag, and reads it at the likeliest ones."""

    size = (_GUESSES + 1) * _MEASURES + 2 * _GUESSES + 1 + 3 * len(_VOICE_SPANS) + 1

    def __init__(self) -> None:
        super().__init__()
        self.lags = nn.Buffer(torch.arange(EARLIEST, LATEST + 1.0), persistent=False)
        self.prior = nn.Parameter(-((self.lags - 2) / 5).square().repeat(_GUESSES, 1))
        self.proof = nn.Parameter(torch.full((_MEASURES, 1), 0.3))
        self.doubt = nn.Parameter(torch.tensor([0.1]))
        self.choice = nn.Parameter(0.3 * torch.rand(_GUESSES, _MEASURES + 2))

    def forward(
        self, sound: Encoding, voice: Tensor, mouth: Encoding, scenes: Timeline, faces: Timeline
    ) -> tuple[Tensor, Tensor]:
        """Returns the evidence, and the logits of the lags."""
        old_sound = faces.to_faces(scenes.window(sound.sync, 1 - EARLIEST)[:, :, :-1])
        early = (old_sound * mouth.sync[:, :, None]).sum(3)
        late = (faces.window(mouth.sync, LATEST + 1) * faces.to_faces(sound.sync)[:, :, None]).sum(
            3
        )
        match = torch.cat([early, late.flip(2)], 2)
        recent = faces.decayed(match, _RECENT_SPANS) / match.new_tensor(_RECENT_SPANS)[:, None]

        # How this face behaved whenever the voice now heard was speaking.
        talking = mouth.activity[..., :2].sigmoid()
        one = torch.ones_like(talking[..., :1])
        heard = voice * sound.activity[..., :1].sigmoid()
        recalled = faces.recall(voice, heard, torch.cat([match, talking, one], 2), _VOICE_SPANS)
        mass = recalled[..., -1:]
        recalled = recalled / (mass + mass.new_tensor([[5.0], [20.0]]))
        measures = 3 * torch.cat([recent, recalled[..., :LAGS]], 2)

        # Proof of an offset builds up while the face speaks, and its neighbours' counts too.
        proof = ((measures * self.proof).sum(2) - self.doubt).relu().square()
        proof = faces.decayed(proof, (_OFFSET_SPAN,))[:, :, 0]
        pooled = faces.scene_sum(torch.cat([proof, one], 2))
        both = torch.stack([proof, pooled[..., :-1]], 2)
        clues = torch.cat([measures, both / (both.mean(3, keepdim=True) + 30)], 2)
        logits = 2 * (self.choice @ clues) + self.prior
        weights = logits.softmax(3)
        evidence = [
            (clues[:, :, :-1] @ weights.transpose(2, 3)).flatten(2),
            measures.mean(3),
            weights.amax(3),
            (weights[:, :, :1] * self.lags).sum(3) / 4,
            recalled[..., LAGS:].flatten(2),
            pooled[..., -1:].reciprocal(),
        ]
        return torch.cat(evidence, 2), logits[:, :, 0]


class SpeakerNetwork(nn.Module):
    def __init__(self, mixer: Mixer = "cast", audio: Audio = "mel", width: int = WIDTH) -> None:
        super().__init__()
        gathered, final = 2 * width - 32, width - 16
        self.sinc = SincBands() if audio == "sinc" else None
        self.sound, self.mouth, self.sync = SoundEncoder(), MouthEncoder(), LipSync()
        self.gather = nn.Linear(LipSync.size + 2 * ACTIVITY, gathered)
        self.own = nn.LSTM(gathered, width, batch_first=True)
        self.own_head = nn.Linear(width, 1)
        self.cast = CastBlock(width, 2, 8, gate=0.3) if mixer == "cast" else None
        self.roster = nn.Linear(_ROSTER * width, width) if mixer == "roster" else None
        self.final = nn.LSTM(width * (1 if mixer == "none" else 2), final, batch_first=True)
        self.head = nn.Linear(final, 1)

    def forward(self, audio: Tensor, motion: Tensor, scenes: Timeline, faces: Timeline) -> Outputs:
        """`audio` is each scene's log-mel hops, or its samples for the sinc front end."""
        sound, voice = self.sound(self.sinc(audio) if self.sinc else audio, scenes)
        mouth = self.mouth(motion, faces)
        evidence, lag_logits = self.sync(sound, voice, mouth, scenes, faces)
        activity = torch.cat([faces.to_faces(sound.activity), mouth.activity], 2)
        x = self.gather(torch.cat([evidence, (activity / 2).tanh()], 2)).relu()
        x = own = faces.recur(self.own, x)
        if self.cast:
            x = torch.cat([own, faces.cast(self.cast, own)], 2)
        if self.roster:
            x = torch.cat([own, self.roster(faces.others(own, _ROSTER))], 2)
        own_logit = 2 * self.own_head(own)[..., 0]
        logit = own_logit + 2 * self.head(faces.recur(self.final, x))[..., 0]
        return Outputs(logit, own_logit, lag_logits, sound, mouth, voice)


class NetworkStep(nn.Module):
    """One frame of any number of scenes, as a pure function of input and state."""

    def __init__(self, network: SpeakerNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(
        self,
        audio: Tensor,
        motion: Tensor,
        scene: Tensor,
        peers: Tensor,
        scene_state: Tensor | None,
        face_state: Tensor | None,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        scenes, faces = Step(scene_state, scene, peers), Step(face_state, scene, peers)
        out = self.network(audio, motion[:, None], scenes, faces)
        offset = (out.lag_logits[:, 0].softmax(1) * self.network.sync.lags).sum(1)
        return out.logit[:, 0].sigmoid(), offset, scenes.next_state(), faces.next_state()


def export(network: SpeakerNetwork, path: Path) -> None:
    """Writes the file that `BundledDetector` runs."""
    step = NetworkStep(network).cpu().eval()
    samples, mel = torch.zeros(2, MEL.history + FRAME_SAMPLES), torch.zeros(2, HOPS, MEL.bands)
    inputs = {
        **({"samples": samples} if network.sinc else {"mel": mel}),
        "motion": torch.zeros(7, MOTION_SIZE),
        "scene": torch.tensor([0, 0, 1, 1, 1, 1, 1]),
        "peers": torch.from_numpy(peer_table([2, 5])),
    }
    with torch.no_grad():
        *_, inputs["scene_state"], inputs["face_state"] = step(*inputs.values(), None, None)
    outputs = ["p", "offset", "next_scene_state", "next_face_state"]
    export_onnx(step, path, inputs, outputs, dynamic={"peers": [0, 1]})

"""CAST-ASD (Gupta, Qi, Sandhan and Skantze) as a step: one frame of the faces of many scenes."""

import torch
from torch import Tensor, nn

from floorcast.asd.cast_network import CROP_SIDE, LATENT_WIDTH
from floorcast.asd.peers import peer_table
from floorcast_lab.attention import AttentionLayer
from floorcast_lab.cast_block import CastBlock
from floorcast_lab.published.step_module import State, StepModule, Table
from floorcast_lab.published.visual import VisualEncoder

_WIDTH, _HEADS = 128, 8


class CastStep(StepModule):
    def __init__(self, window: int) -> None:
        super().__init__()
        self.visual = VisualEncoder(_WIDTH)
        self.audio_proj = nn.Linear(LATENT_WIDTH, _WIDTH)
        self.audio_norm = nn.LayerNorm(_WIDTH)
        self.audio_query = AttentionLayer(_WIDTH, _HEADS)
        self.visual_query = AttentionLayer(_WIDTH, _HEADS)
        self.fusion = AttentionLayer(2 * _WIDTH, _HEADS)
        self.cast = CastBlock(2 * _WIDTH, _HEADS, window, gate=1.0)
        self.head_norm = nn.LayerNorm(2 * _WIDTH)
        self.head = nn.Linear(2 * _WIDTH, 1)
        self._slots = window - 1
        narrow, wide = (Table(2 * _HEADS, self._slots, n * _WIDTH // _HEADS) for n in (1, 2))
        self.tables = self.visual.tables | {
            "present": Table(1, self._slots, 1),
            "seen": narrow,
            "heard": narrow,
            "fused": wide,
            "cast": wide,
        }

    def example_inputs(self) -> dict[str, Tensor]:
        return {
            "crops": torch.zeros(3, CROP_SIDE, CROP_SIDE, dtype=torch.uint8),
            "latents": torch.zeros(3, LATENT_WIDTH),
            "present": torch.ones(3),
            "peers": torch.from_numpy(peer_table([2, 1])),
        }

    def forward(
        self,
        ages: Tensor,
        state: State,
        crops: Tensor,
        latents: Tensor,
        present: Tensor,
        peers: Tensor,
    ) -> tuple[Tensor, State]:
        """Returns the logits. Before the CAST block, a frame whose `present` is 0 is no key."""

        def past(name: str) -> Tensor:
            return state[name].reshape(-1, 2, _HEADS, self._slots, self.tables[name].depth)

        seen, entries = self.visual(crops[:, None], state)
        seen, heard = seen[:, 0], self.audio_norm(self.audio_proj(latents))
        entries["present"] = present
        visible = torch.cat([state["present"].flatten(1), present[:, None]], 1) > 0
        audio, entries["seen"] = self.audio_query.step(heard, seen, past("seen"), visible)
        video, entries["heard"] = self.visual_query.step(seen, heard, past("heard"), visible)
        x = torch.cat([audio, video], 1)
        x, entries["fused"] = self.fusion.step(x, x, past("fused"), visible)
        x, entries["cast"] = self.cast.step(x, peers, past("cast"), ages)
        return self.head(self.head_norm(x))[:, 0], entries

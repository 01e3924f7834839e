"""Decides whether the voice being heard is the enrolled one.

It never sees an embedding, only the angles between sums of evidence, so it cannot learn the
training voices. The sums cover the last moments, the current turn, and fading memories of earlier
turns: those taken for the target's, and those not. The memories carry the call's own room and
microphone, which the enrolment may not.
"""

import torch
from torch import Tensor, nn

from floorcast_lab.voice.encoder import EMBEDDING

_WIDTH = 48
_COLUMNS = EMBEDDING + 2
"""Evidence, the speech that it covers, and that speech times its level."""
_SUMS = 7
"""The newest block, three leaky sums of recent ones, the turn, and the two memories."""
_TURN, _OWN, _OTHERS = 4, 5, 6
_MEMORY_DECAY = 0.9975
"""For each block of talk: the memories fade over 20 s, so nothing builds up in a long call."""


class Matcher(nn.Module):
    _SIZES = (_SUMS * _COLUMNS, _WIDTH, 3)
    state_size = sum(_SIZES)

    def __init__(self, evidence_scale: float = 1.0) -> None:
        super().__init__()
        self.evidence_scale = nn.Buffer(torch.tensor(evidence_scale))
        decays = torch.tensor([0, 0.65, 0.88, 0.97, 0, _MEMORY_DECAY, _MEMORY_DECAY])
        # Where the three gates send the turn: on to itself, or into either memory.
        routes = torch.zeros(3, _SUMS, _SUMS)
        routes[range(3), [_TURN, _OWN, _OTHERS], _TURN] = 0.99
        self.decays = nn.Buffer(decays.diag().flatten())
        self.routes = nn.Buffer(routes.flatten(1))
        self.takes_new = nn.Buffer((torch.arange(_SUMS) <= _TURN).float()[:, None])
        # Only differences of level: a quiet microphone says nothing about who is speaking.
        self.against_turn = nn.Buffer(torch.eye(_SUMS) - torch.eye(_SUMS)[:, _TURN, None])
        self.read = nn.Linear((_SUMS + 1) ** 2 + 4 * _SUMS, 2 * _WIDTH)
        self.gru = nn.GRU(2 * _WIDTH, _WIDTH)
        self.out = nn.Linear(3 * _WIDTH, 2)
        self.signs = nn.Buffer(torch.tensor([1.5, -1.5]))

    def forward(
        self, evidence: Tensor, speech: Tensor, level: Tensor, target: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        """One block. `speech` is its mean probability and `level` its log power, (streams, 1).

        Returns the logit that whoever speaks in the next hops is the target, and the next state.
        """
        sums, hidden, gates = state.split_with_sizes(self._SIZES, 1)
        new = torch.cat([evidence * self.evidence_scale * speech, speech, level * speech], 1)
        mixing = torch.addmm(self.decays, gates, self.routes).reshape(-1, _SUMS, _SUMS)
        sums = mixing @ sums.reshape(-1, _SUMS, _COLUMNS) + self.takes_new * new[:, None]
        x = self.read(self._compare(target, sums)).relu()
        hidden = self.gru(x[None], hidden[None].contiguous())[1].squeeze(0)
        logit, keep = self.out(torch.cat([x, hidden], 1)).split(1, 1)
        # Unless it learns better, a pause ends the turn.
        keep = (keep + 3 * speech).sigmoid()
        # A turn in doubt goes into neither memory. Any trickle of the user into the other one would
        # feed on itself in a monologue.
        shares = (logit.detach() * self.signs / 3 - 0.25).clamp(0, 1)
        return logit, torch.cat([sums.flatten(1), hidden, keep, (1 - keep) * shares], 1)

    def _compare(self, target: Tensor, sums: Tensor) -> Tensor:
        evidence, speech, level = sums.split_with_sizes([EMBEDDING, 1, 1], 2)
        lengths = ((evidence * evidence).sum(2, keepdim=True) + 1e-3).sqrt()
        directions = torch.cat([target[:, None], evidence / lengths], 1)
        cosines = 3 * (directions @ directions.transpose(1, 2))
        amounts = torch.cat([lengths, speech], 1).flatten(1)
        louder = ((level / (speech + 1e-3)).flatten(1) @ (self.against_turn / 2.3)).tanh()
        known = speech.flatten(1).tanh()
        return torch.cat([cosines.flatten(1), (amounts / 8).tanh(), known, louder * known], 1)

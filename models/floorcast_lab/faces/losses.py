"""What the bundled detector is trained to do."""

import torch
from torch import Tensor
from torch.nn import functional

from floorcast_lab.faces.batches import Batch
from floorcast_lab.faces.network import EARLIEST, LATEST, Outputs

_WINDOW = 10
_SYNC_SHARPNESS = 12.0


def _cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, labels.float())


def _mean(values: Tensor, where: Tensor) -> Tensor:
    return (values * where).sum() / where.sum().clamp(min=1)


def losses(out: Outputs, batch: Batch) -> dict[str, Tensor]:
    return {
        "speaking": _cross_entropy(out.logit, batch.speaking),
        "own": 0.3 * _cross_entropy(out.own_logit, batch.speaking),
        "talking": 0.15 * _cross_entropy(out.mouth.activity[..., 0], batch.talking),
        "speech": 0.3 * _cross_entropy(out.sound.activity[..., 0], batch.speech),
        "sync": 0.1 * _sync(out, batch),
        "offset": 0.03 * _offset(out, batch),
        "voice": 0.3 * _voice(out, batch),
    }


def _sync(out: Outputs, batch: Batch) -> Tensor:
    """Each short stretch of a speaking mouth must pick its own sound from the batch's."""
    frames = batch.speaking.shape[1] // _WINDOW * _WINDOW
    shown = torch.arange(frames, device=batch.offset.device) - batch.offset.round().long()[:, None]
    mouths = out.mouth.sync.take_along_dim(shown.clamp(0, frames - 1)[..., None], 1)
    sounds = out.sound.sync[:, :frames].repeat_interleave(batch.faces, 0)
    spoken = torch.unflatten(batch.audible[:, :frames], 1, (-1, _WINDOW)).sum(2) >= 0.7 * _WINDOW
    mouths, sounds = (
        torch.unflatten(x, 1, (-1, _WINDOW))[spoken].flatten(1) for x in (mouths, sounds)
    )
    logits = mouths @ sounds.T * (_SYNC_SHARPNESS / _WINDOW)
    return -(logits.log_softmax(0) + logits.log_softmax(1)).trace() / max(1, 2 * len(logits))


def _offset(out: Outputs, batch: Batch) -> Tensor:
    lags = torch.arange(EARLIEST, LATEST + 1, device=batch.offset.device)
    wanted = (-(lags - batch.offset[:, None]).square()).softmax(1)
    errors = -(out.lag_logits.log_softmax(2) * wanted[:, None]).sum(2)
    return _mean(errors, batch.speaking)


def _voice(out: Outputs, batch: Batch) -> Tensor:
    """Two moments of one scene must be alike just when one voice speaks in both."""
    voices, who = out.voice[:, ::3], batch.voice[:, ::3]
    alike = (voices @ voices.transpose(1, 2)).clamp(0.02, 0.98)
    same = who[:, :, None] == who[:, None]
    known = (who[:, :, None] >= 0) & (who[:, None] >= 0)
    return _mean(-alike.log(), same & known) / 2 + _mean(-(1 - alike).log(), ~same & known) / 2


def c3asd_losses(out: Outputs, batch: Batch) -> dict[str, Tensor]:
    """C3ASD's three consistency losses, with its paper's weights."""
    sound, mouth = out.sound.sync.repeat_interleave(batch.faces, 0), out.mouth.sync
    fused = out.logit.sigmoid().detach()
    heard = out.sound.activity[..., 0].sigmoid().repeat_interleave(batch.faces, 0)
    apart = (heard - fused).square() + (out.mouth.activity[..., 0].sigmoid() - fused).square()
    within = [supervised_contrast(x[:, ::4], batch.speaking[:, ::4]) for x in (sound, mouth)]
    return {
        "cross-modal": 0.01 * _mean(1 - torch.cosine_similarity(sound, mouth, 2), batch.speaking),
        "within-modality": 0.001 * (within[0] + within[1]),
        "prediction": 0.01 * _mean(apart, torch.maximum(fused, 1 - fused) >= 0.7),
    }


def supervised_contrast(embeddings: Tensor, labels: Tensor) -> Tensor:
    """Draws together the frames of one track that have one label. Takes (tracks, frames, ...)."""
    unit = functional.normalize(embeddings, dim=2)
    itself = torch.eye(labels.shape[1], dtype=torch.bool, device=labels.device)
    odds = (unit @ unit.transpose(1, 2) / 0.07).masked_fill(itself, -1e4).log_softmax(2)
    positive = (labels[:, :, None] == labels[:, None]) & ~itself
    return _mean(-(odds * positive).sum(2) / positive.sum(2).clamp(min=1), positive.any(2))

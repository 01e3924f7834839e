"""Labels from other people's models: where speech is (Silero), and whose (Resemblyzer)."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import nn
from torch.nn import functional as F

from floorcast.units import HOP_SAMPLES, SAMPLE_RATE, Floats, Samples
from floorcast_lab.voice import silero
from floorcast_lab.voice.old_checkpoint import read_old_checkpoint
from floorcast_lab.voice.precision import low_precision

_LONGEST_PAUSE_HOPS = 20


@torch.no_grad()
def label_speech(network: silero.Silero, samples: Samples) -> NDArray[np.bool_]:
    """Silero's speech for each hop, with edges moved to where the energy is."""
    hops = len(samples) // HOP_SAMPLES
    padded = F.pad(torch.from_numpy(samples), (64, silero.NATIVE_STRIDE))
    windows = padded.unfold(0, silero.WINDOW, silero.NATIVE_STRIDE)
    logits = network(windows[None], torch.zeros(1, 2 * silero.WIDTH))[0].flatten().numpy()
    heard = logits[np.arange(hops) * HOP_SAMPLES // silero.NATIVE_STRIDE] > 0
    if not heard.any():
        return np.zeros(hops, bool)
    power = np.mean(samples[: hops * HOP_SAMPLES].reshape(hops, -1) ** 2, 1)
    peak, floor = np.percentile(power[heard], 95), np.percentile(power, 5)
    loud = power > np.clip(6 * floor, peak * 10**-3.5, peak * 10**-1.5)
    # Silero is late at both edges, so look further before its speech than after.
    near = ndimage.maximum_filter1d(heard, 9, origin=-3)
    speech = ndimage.binary_opening(near & loud, np.ones(3))
    return np.asarray(speech | ndimage.binary_closing(speech, np.ones(_LONGEST_PAUSE_HOPS)))


class Resemblyzer(nn.Module):
    """Resemble AI's speaker encoder (Apache-2.0), from `pretrained.pt` in its wheel."""

    PARTIAL_HOPS = 160

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.lstm = nn.LSTM(40, 256, 3, batch_first=True)
        self.linear = nn.Linear(256, 256)
        released = read_old_checkpoint(path, "model_state")
        self.load_state_dict({name: released[name] for name in self.state_dict()})
        self._filters = torch.from_numpy(_slaney_filters())

    @torch.no_grad()
    def embed(self, speech: Samples) -> Floats:
        """The mean over pieces of 1.6 s, the length and the level (-30 dBFS) it was trained on."""
        wave = torch.from_numpy(speech)
        wave = wave * 10 ** (-30 / 20) / wave.square().mean().sqrt()
        spectrum = torch.stft(wave, 400, 160, window=torch.hann_window(400), return_complex=True)
        mel = torch.view_as_real(spectrum).square().sum(-1).T @ self._filters
        length = min(self.PARTIAL_HOPS, len(mel))
        starts = np.linspace(0, len(mel) - length, min(8, -(-len(mel) // length))).astype(int)
        with low_precision(wave.device):
            hidden = self.lstm(torch.stack([mel[i : i + length] for i in starts]))[0][:, -1]
        pieces = F.normalize(self.linear(hidden.float()).relu())
        return F.normalize(pieces.mean(0), dim=0).numpy()


def _slaney_filters() -> Floats:
    """40 bands, linear to 1 kHz and logarithmic above."""
    ratio = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / ratio, 42)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(ratio * (mels - 15)))
    hertz = np.fft.rfftfreq(400, 1 / SAMPLE_RATE)
    bands = [
        np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(40)
    ]
    return np.stack(bands, 1).astype(np.float32)

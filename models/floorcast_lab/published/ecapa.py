"""Converts SpeechBrain's ECAPA-TDNN into one ONNX graph from a waveform to an embedding."""

import math
from pathlib import Path

import torch
from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from torch import Tensor, nn

from floorcast.runtime.published import MODEL_FILE
from floorcast.units import SAMPLE_RATE
from floorcast_lab.export import export_onnx
from floorcast_lab.published.checkpoints import check_tensors, read_torch_file


class Ecapa(nn.Module):
    """What `EncoderClassifier.encode_batch` computes for spkrec-ecapa-voxceleb.

    Its settings are repeated here because reading its hyperparams.yaml would run code.
    """

    fourier: Tensor

    def __init__(self) -> None:
        super().__init__()
        fbank = Fbank(n_mels=80)
        self.filterbank = fbank.compute_fbanks
        self.network = ECAPA_TDNN(80, channels=[1024, 1024, 1024, 1024, 3072], lin_neurons=192)
        # ONNX Runtime's STFT is slow for a length that is no power of two; a convolution is not.
        stft = fbank.compute_STFT
        self.hop, self.size = stft.hop_length, stft.n_fft
        sample = torch.arange(self.size, dtype=torch.float64)
        angles = sample[: self.size // 2 + 1, None] * sample * math.tau / self.size
        waves = torch.cat([angles.cos(), angles.sin()]) * stft.window
        self.register_buffer("fourier", waves.float()[:, None])

    def forward(self, samples: Tensor) -> Tensor:
        parts = nn.functional.conv1d(samples[:, None], self.fourier, None, self.hop, self.size // 2)
        real, imaginary = parts.transpose(1, 2).chunk(2, dim=2)
        features = self.filterbank(real.square() + imaginary.square())
        embedding: Tensor = self.network(features - features.mean(1, keepdim=True))
        return embedding[:, 0]


def convert(_name: str, source: Path, folder: Path) -> None:
    ecapa, tensors = Ecapa(), read_torch_file(source)
    check_tensors(tensors, ecapa.network.state_dict(), source)
    ecapa.network.load_state_dict(tensors)
    inputs = {"samples": torch.zeros(1, SAMPLE_RATE)}
    export_onnx(ecapa, folder / MODEL_FILE, inputs, ["embedding"], dynamic={"samples": [1]})

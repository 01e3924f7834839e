"""What the two CAST-ASD benchmarks share. Weights are random: the cost does not depend on them."""

from pathlib import Path

import numpy as np
import torch

from floorcast.asd.cast_network import CROP_SIDE, CastFrame, CastNetwork
from floorcast.units import FRAME_SAMPLES
from floorcast_lab.published.cast import CastStep
from floorcast_lab.published.mimi import MimiStep


def random_steps(window: int) -> tuple[MimiStep, CastStep]:
    """The same weights at every call."""
    torch.manual_seed(0)
    return MimiStep().eval(), CastStep(window).eval()


def random_frames(count: int, faces: int, seed: int = 0) -> list[CastFrame]:
    rng = np.random.default_rng(seed)
    crops = rng.integers(0, 256, (count, faces, CROP_SIDE, CROP_SIDE), np.uint8)
    audio = 0.05 * rng.standard_normal((count, FRAME_SAMPLES), np.float32)
    return [CastFrame(a, dict(enumerate(c))) for a, c in zip(audio, crops, strict=True)]


def onnx_network(window: int, folder: Path, cuda: bool = False) -> CastNetwork:
    # Imported here because a GPU host may have torch and no ONNX Runtime.
    from floorcast.runtime.onnx_backend import OnnxBackend
    from floorcast_lab.published.save import save_step

    backends = []
    for name, step in zip(("mimi", "cast"), random_steps(window), strict=True):
        (folder / name).mkdir()
        save_step(step, folder / name)
        backends.append(OnnxBackend(folder / name, cuda))
    return CastNetwork(*backends)

"""Checks a CUDA backend against float32 on the CPU, then times CAST-ASD with 1 to 1,024 faces.

It needs no download, no LiveKit and, for the torch backend, only numpy and torch.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

from benchmarks.cast_setup import onnx_network, random_frames, random_steps
from floorcast.asd.cast_network import CastNetwork, CastScene
from floorcast_lab.published.torch_backend import TorchBackend

FACES = (1, 4, 16, 64, 256, 512, 1000, 1024)
TARGET_FACES, TARGET_MS = 1000, 20.0
TOLERANCE = 0.02
"""In logits. Half precision and TF32 both keep about three digits."""
WARM_UP_STEPS = 6


def torch_network(window: int, device: str, dtype: torch.dtype) -> CastNetwork:
    return CastNetwork(*(TorchBackend(step, device, dtype) for step in random_steps(window)))


def short_call(network: CastNetwork) -> np.ndarray:
    """Two scenes. The second starts late, which grows the tables, and is then replaced."""
    first, second = random_frames(12, 2, seed=1), random_frames(12, 3, seed=2)
    scenes, logits = [CastScene()], []
    for index, frames in enumerate(zip(first, second, strict=True)):
        if index in (3, 8):
            scenes[1:] = [CastScene()]
        for scene in network.step(scenes, frames[: len(scenes)]):
            logits += scene.values()
    return np.array(logits)


def step_times(network: CastNetwork, faces: int, per_scene: int, steps: int) -> np.ndarray:
    """Milliseconds from crops and samples in host memory to logits in host memory."""
    counts = [min(per_scene, faces - first) for first in range(0, faces, per_scene)]
    frames = [random_frames(1, count, seed)[0] for seed, count in enumerate(counts)]
    scenes = [CastScene() for _ in counts]
    # Mimi runs every second frame. Real scenes start at any time, so half are out of step.
    network.step(scenes[::2], frames[::2])
    times = []
    for _ in range(WARM_UP_STEPS + steps):
        started = time.perf_counter()
        network.step(scenes, frames)
        times.append(1000 * (time.perf_counter() - started))
    return np.array(times[WARM_UP_STEPS:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=("torch", "onnxruntime"), default="torch")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    parser.add_argument("--window", type=int, default=250, help="250 for AVA, 750 for MSDWild")
    parser.add_argument("--faces", type=int, nargs="+", default=FACES)
    parser.add_argument("--per-scene", type=int, nargs="+", default=(4, 1))
    parser.add_argument("--steps", type=int, default=300)
    options = parser.parse_args()
    cuda = options.device == "cuda"
    if options.backend == "onnxruntime":
        with tempfile.TemporaryDirectory() as folder:
            network = onnx_network(options.window, Path(folder), cuda)
    elif cuda and not torch.cuda.is_available():
        sys.exit("torch finds no GPU; `--device cpu --faces 1 4 --steps 5` tries the script out")
    else:
        network = torch_network(options.window, options.device, torch.float16)

    reference = short_call(torch_network(options.window, "cpu", torch.float32))
    difference = np.abs(short_call(network) - reference).max()
    print(f"largest logit difference {difference:.1e} (the logits span {np.ptp(reference):.2f})")
    if not difference <= TOLERANCE:
        sys.exit(f"parity failed: the limit is {TOLERANCE}")

    print(f"target on an H100: {TARGET_FACES} faces with p99 at most {TARGET_MS:.0f} ms")
    print("faces  a scene  median ms  p99 ms")
    for per_scene in options.per_scene:
        for faces in options.faces:
            times = step_times(network, faces, per_scene, options.steps)
            median, p99 = np.percentile(times, [50, 99])
            print(f"{faces:5}  {per_scene:7}  {median:9.1f}  {p99:6.1f}", flush=True)


if __name__ == "__main__":
    main()

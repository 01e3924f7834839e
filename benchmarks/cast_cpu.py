"""A streaming CAST-ASD step in ONNX Runtime, beside the same network on a sliding 2 s window."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import psutil
import torch
from torch import Tensor

from benchmarks.cast_setup import onnx_network, random_frames, random_steps
from floorcast.asd.cast_network import CastFrame, CastNetwork, CastScene
from floorcast.units import FRAME_RATE
from floorcast_lab.published.cast import CastStep
from floorcast_lab.published.mimi import MimiStep, rotary
from floorcast_lab.published.step_module import StepModule

WINDOW_FRAMES = 2 * FRAME_RATE
MINUTE_FRAMES = 60 * FRAME_RATE


@torch.inference_mode()
def score_clip(mimi: MimiStep, cast: CastStep, frames: Sequence[CastFrame]) -> Tensor:
    """The logits (faces, frames) of a whole clip in one pass, as the authors' code scores it."""
    crops = torch.from_numpy(np.array([list(frame.crops.values()) for frame in frames]))
    samples = torch.from_numpy(np.concatenate([frame.audio for frame in frames]))
    length, faces = crops.shape[:2]
    causal = torch.ones(length, length, dtype=torch.bool).tril()

    x, _ = mimi.convolve(samples[None], _empty_state(mimi, 1))
    turn, nothing = rotary(torch.arange(length)[None], x), torch.zeros(1, 8, 0, 64)
    for layer in mimi.layers:
        x, _, _ = layer(x, turn, (nothing, nothing), causal)
    latents, _ = mimi.convs["downsample"](x, x[:, :1, None].expand(-1, 2, -1, -1))
    latents = torch.cat([torch.zeros_like(latents[:, :1]), latents[:, :-1]], 1)

    heard = cast.audio_norm(cast.audio_proj(latents.repeat_interleave(2, 1))).expand(faces, -1, -1)
    seen, _ = cast.visual(crops.transpose(0, 1), _empty_state(cast, faces))
    x = torch.cat(
        [cast.audio_query(heard, seen, causal), cast.visual_query(seen, heard, causal)], 2
    )
    x = cast.cast(cast.fusion(x, x, causal)[None], torch.ones(1, faces, length, dtype=torch.bool))
    return cast.head(cast.head_norm(x))[0, :, :, 0]


def _empty_state(step: StepModule, rows: int) -> dict[str, Tensor]:
    return {name: torch.zeros(rows, *t) for name, t in step.tables.items() if t.slots == 1}


def cpu_ms(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return 1000 * (time.process_time() - started)


def stream(network: CastNetwork, scene: CastScene, frames: Sequence[CastFrame]) -> np.ndarray:
    return np.array([list(network.step([scene], [frame])[0].values()) for frame in frames]).T


def compare(network: CastNetwork, window: int, rounds: int) -> None:
    steps = random_steps(window)
    print("faces  step ms  2 s window ms  ratio  target  largest logit difference")
    for faces in (1, 5):
        frames, scene = random_frames(WINDOW_FRAMES, faces), CastScene()
        difference = np.abs(stream(network, scene, frames) - score_clip(*steps, frames).numpy())
        ours, theirs = [], []
        for _ in range(rounds):
            ours.append(cpu_ms(stream, network, scene, frames) / len(frames))
            theirs.append(cpu_ms(score_clip, *steps, frames))
        step, clip = statistics.median(ours), statistics.median(theirs)
        print(
            f"{faces:5}  {step:7.1f}  {clip:13.0f}  1/{clip / step:<3.0f}  1/50    "
            f"{difference.max():.1e}"
        )


def soak(network: CastNetwork, minutes: int, faces: int) -> None:
    """A new stream runs now and then as a control: CPU time too varies with a machine's load."""
    frames, scene = random_frames(WINDOW_FRAMES, faces), CastScene()
    print("\nminute  step ms  a new stream's  resident MB")
    for minute in range(1, minutes + 1):
        old, new = [], []
        for clip in range(MINUTE_FRAMES // WINDOW_FRAMES):
            old.append(cpu_ms(stream, network, scene, frames))
            if clip % 5 == 0:
                new.append(cpu_ms(stream, network, CastScene(), frames))
        step, control = (statistics.median(times) / WINDOW_FRAMES for times in (old, new))
        resident = psutil.Process().memory_info().rss >> 20
        print(f"{minute:6}  {step:7.1f}  {control:14.1f}  {resident:11}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--window", type=int, default=750, help="250 for AVA, 750 for MSDWild")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=int, default=0, help="then stream this long")
    parser.add_argument("--faces", type=int, default=1, help="faces in that long stream")
    options = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        network = onnx_network(options.window, Path(folder))
    compare(network, options.window, options.rounds)
    if options.minutes:
        soak(network, options.minutes, options.faces)


if __name__ == "__main__":
    main()

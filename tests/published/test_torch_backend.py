"""What can be said about the CUDA path without a GPU."""

import numpy as np
import pytest
import torch

from benchmarks import cast_gpu
from floorcast.asd.cast import load_cast
from floorcast.asd.model import SceneFrame
from floorcast.runtime.devices import Device
from floorcast_lab.published import torch_backend
from floorcast_lab.published.cast import CastStep
from floorcast_lab.published.mimi import MimiStep


def test_few_cuda_graphs_cover_every_batch_with_little_waste():
    sizes = {rows: torch_backend.padded_size(rows) for rows in range(1, 1025)}
    assert all(rows <= size <= max(rows + 3, 1.25 * rows) for rows, size in sizes.items())
    assert len(set(sizes.values())) < 30


@pytest.mark.parametrize("build", [MimiStep, lambda: CastStep(16)])
def test_a_step_never_touches_the_host(build):
    """A CUDA graph could not record it. The meta device has no values, so such a step fails."""
    with torch.device("meta"):
        step = build().eval()
        state = {name: torch.zeros(3, *shape) for name, shape in step.tables.items()}
    inputs = {name: value.to("meta") for name, value in step.example_inputs().items()}
    output, entries = step(torch.arange(3, device="meta"), state, **inputs)
    assert output.is_meta
    assert entries.keys() == state.keys()


def test_both_runtimes_load_the_same_detector(converted, golden, monkeypatch):
    converted("cast"), converted("mimi")
    load = torch_backend.load_backends
    monkeypatch.setattr(torch_backend, "load_backends", lambda *given: load(*given[:3], "cpu"))
    sounds, pictures = golden["audio"].reshape(-1, 640)[20:24], golden["faces"][0, 20:24]
    frames = [SceneFrame(*seen, {7: (0, 0, 1, 1)}) for seen in zip(sounds, pictures, strict=True)]
    scores = []
    for device in (Device.CPU, Device.TORCH_CUDA):
        detector = load_cast("cast", device)
        state = detector.new_state()
        scores.append([detector.step([state], [frame])[0][7] for frame in frames])
    np.testing.assert_allclose(*scores, atol=0.005)


def test_the_gpu_benchmark_runs_on_the_cpu(monkeypatch, capsys):
    flags = "--device cpu --faces 3 --per-scene 2 --steps 1"
    monkeypatch.setattr("sys.argv", ["cast_gpu", *flags.split()])
    cast_gpu.main()
    assert capsys.readouterr().out.splitlines()[-1].split()[:2] == ["3", "2"]

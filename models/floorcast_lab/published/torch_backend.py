"""A step in torch: on CUDA, in half precision and replayed as a CUDA graph."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from floorcast.runtime.steps import Indices, Inputs
from floorcast.units import Floats
from floorcast_lab.published.cast import CastStep
from floorcast_lab.published.mimi import MimiStep
from floorcast_lab.published.step_module import State, StepModule

WEIGHTS_FILE = "weights.pt"
_Program = tuple[dict[str, Tensor], Callable[[], Tensor]]
"""Fixed input buffers, and the call that steps whatever they hold."""


def load_backends(
    mimi: Path, cast: Path, window: int, device: str
) -> tuple["TorchBackend", "TorchBackend"]:
    """The converted Mimi and CAST-ASD in these folders, in half precision."""

    def load(step: StepModule, folder: Path) -> TorchBackend:
        step.load_state_dict(torch.load(folder / WEIGHTS_FILE, weights_only=True))
        return TorchBackend(step, device, torch.float16)

    return load(MimiStep(), mimi), load(CastStep(window), cast)


def padded_size(rows: int) -> int:
    """A CUDA graph has one shape, so batches are rounded up to one of four sizes an octave."""
    unit = 1 << max(2, rows.bit_length() - 3)
    return -(-rows // unit) * unit


class TorchBackend:
    """Takes `step` over. The tables end in a spare row, which padding reads and writes."""

    def __init__(self, step: StepModule, device: str, dtype: torch.dtype) -> None:
        self._device, self._dtype = torch.device(device), dtype
        self._step = step.eval().requires_grad_(False).to(self._device, dtype)
        for weight in self._step.parameters():
            if weight.dim() == 4:
                weight.data = weight.data.contiguous(memory_format=torch.channels_last)
        self._tables = {name: self._zeros(1, *shape) for name, shape in step.tables.items()}
        self._spare_row = 0
        self._programs: dict[tuple[tuple[int, ...], ...], _Program] = {}
        self._pool: torch.cuda._POOL_HANDLE | None = None

    def grow(self, rows: int) -> None:
        # The graphs hold the old tables' addresses.
        self._programs, self._pool = {}, None
        for name, old in self._tables.items():
            grown = self._zeros(rows + 1, *old.shape[1:])
            grown[: len(old) - 1] = old[:-1]
            self._tables[name] = grown
        self._spare_row = rows

    def clear(self, row: int) -> None:
        for table in self._tables.values():
            table[row] = 0

    def step(self, rows: Indices, ages: Indices, inputs: Inputs) -> Floats:
        arrays = {"rows": rows, "ages": ages, **inputs}
        values = {name: torch.from_numpy(array) for name, array in arrays.items()}
        shapes = tuple((padded_size(len(rows)), *value.shape[1:]) for value in values.values())
        if shapes not in self._programs:
            self._programs[shapes] = self._prepare(values, shapes)
        buffers, run = self._programs[shapes]
        buffers["rows"].fill_(self._spare_row)
        for name, value in values.items():
            buffers[name][: len(rows)].copy_(value)
        return run()[: len(rows)].float().cpu().numpy()

    def _prepare(self, values: dict[str, Tensor], shapes: tuple[tuple[int, ...], ...]) -> _Program:
        buffers = {
            name: torch.zeros(shape, dtype=value.dtype, device=self._device)
            for (name, value), shape in zip(values.items(), shapes, strict=True)
        }
        buffers["rows"].fill_(self._spare_row)

        def run() -> Tensor:
            return self._advance(**buffers)

        return buffers, self._capture(run) if self._device.type == "cuda" else run

    def _advance(self, rows: Tensor, ages: Tensor, **inputs: Tensor) -> Tensor:
        inputs = {k: v.to(self._dtype) if v.is_floating_point() else v for k, v in inputs.items()}
        state = {name: table.index_select(0, rows) for name, table in self._tables.items()}
        stepped: tuple[Tensor, State] = self._step(ages, state, **inputs)
        output, entries = stepped
        for name, (lanes, slots, depth) in self._step.tables.items():
            self._tables[name][rows, :, ages % slots] = entries[name].reshape(-1, lanes, depth)
        return output

    def _capture(self, run: Callable[[], Tensor]) -> Callable[[], Tensor]:
        # cuDNN and cuBLAS set themselves up on first use, which a capture cannot include.
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            run()
        torch.cuda.current_stream().wait_stream(stream)
        graph = torch.cuda.CUDAGraph()
        # The graphs run one at a time and their output is read at once, so they can share memory.
        with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):
            output = run()
        self._pool = graph.pool()

        def replay() -> Tensor:
            graph.replay()
            return output

        return replay

    def _zeros(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=self._dtype, device=self._device)

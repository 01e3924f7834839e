"""A step in ONNX Runtime, on the CPU or on CUDA. I/O binding keeps the state on the device."""

from pathlib import Path

import numpy as np
import onnxruntime as ort

from floorcast.runtime.session import open_session
from floorcast.runtime.steps import Indices, Inputs
from floorcast.units import Floats

STEP_FILE, WRITE_FILE = "step.onnx", "write.onnx"


class OnnxBackend:
    """Two graphs: the step only reads the tables, then the writer stores its entries in place.

    In one graph, nothing would order a ring's read before its write.
    """

    def __init__(self, folder: Path, cuda: bool = False) -> None:
        self._device = "cuda" if cuda else "cpu"
        self._step = open_session(folder / STEP_FILE, cuda=cuda)
        self._write = open_session(folder / WRITE_FILE, cuda=cuda)
        self._shapes: dict[str, list[int]] = {
            table.name: table.shape[1:]
            for table in self._step.get_inputs()
            if table.name.startswith("table.")
        }
        self._updates = [update.name for update in self._step.get_outputs()[1:]]
        self._tables: dict[str, ort.OrtValue] = {}
        self._step_binding = self._step.io_binding()
        self._write_binding = self._write.io_binding()

    def grow(self, rows: int) -> None:
        for name, shape in self._shapes.items():
            grown = np.zeros((rows, *shape), np.float32)
            if name in self._tables:
                old = self._tables[name].numpy()
                grown[: len(old)] = old
            table = ort.OrtValue.ortvalue_from_numpy(grown, self._device)
            self._step_binding.bind_ortvalue_input(name, table)
            self._write_binding.bind_ortvalue_input(name, table)
            # ScatterND skips its copy when the output is the input.
            self._write_binding.bind_ortvalue_output(f"{name}.next", table)
            self._tables[name] = table

    def clear(self, row: int) -> None:
        updates = {}
        for name, (lanes, slots, depth) in self._shapes.items():
            where = np.indices((1, lanes, slots), np.int64).reshape(3, -1).T.copy()
            where[:, 0] = row
            updates[f"{name}.where"] = where
            updates[f"{name}.entry"] = np.zeros((len(where), depth), np.float32)
        for name, update in updates.items():
            self._write_binding.bind_cpu_input(name, update)
        self._write.run_with_iobinding(self._write_binding)

    def step(self, rows: Indices, ages: Indices, inputs: Inputs) -> Floats:
        binding = self._step_binding
        for name, value in {"rows": rows, "ages": ages, **inputs}.items():
            binding.bind_cpu_input(name, value)
        # Outputs are bound anew because their size follows the batch.
        binding.clear_binding_outputs()
        binding.bind_output("output")
        for name in self._updates:
            binding.bind_output(name, self._device)
        self._step.run_with_iobinding(binding)
        output, *updates = binding.get_outputs()
        for name, update in zip(self._updates, updates, strict=True):
            self._write_binding.bind_ortvalue_input(name, update)
        self._write.run_with_iobinding(self._write_binding)
        return np.array(output.numpy(), np.float32)

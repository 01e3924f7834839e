"""Writes a step module as the files that the two backends load."""

from pathlib import Path

import onnx
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from floorcast.runtime.onnx_backend import STEP_FILE, WRITE_FILE
from floorcast_lab.export import export_onnx
from floorcast_lab.published.step_module import StepModule
from floorcast_lab.published.torch_backend import WEIGHTS_FILE


class _OnTables(nn.Module):
    """Reads a step's rows from the tables, and says where its entries go."""

    def __init__(self, step: StepModule) -> None:
        super().__init__()
        self.step = step
        self.names = list(step.example_inputs())

    def forward(self, rows: Tensor, ages: Tensor, *rest: Tensor) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.names, rest, strict=False))
        tables = zip(self.step.tables, rest[len(inputs) :], strict=True)
        state = {name: table.index_select(0, rows) for name, table in tables}
        output, entries = self.step(ages, state, **inputs)
        updates = []
        for name, (lanes, slots, depth) in self.step.tables.items():
            axes = rows[:, None], torch.arange(lanes), (ages % slots)[:, None]
            where = torch.stack([axis.expand(rows.shape[0], lanes) for axis in axes], 2)
            updates += [where.reshape(-1, 3), entries[name].reshape(-1, depth)]
        return output, *updates


def save_step(step: StepModule, folder: Path) -> None:
    torch.save(step.state_dict(), folder / WEIGHTS_FILE)
    tables = {f"table.{name}": torch.zeros(4, *shape) for name, shape in step.tables.items()}
    inputs = {"rows": torch.arange(3), "ages": torch.arange(3), **step.example_inputs(), **tables}
    outputs = ["output", *(f"{name}.{part}" for name in tables for part in ("where", "entry"))]
    export_onnx(_OnTables(step), folder / STEP_FILE, inputs, outputs, dynamic={"peers": [0, 1]})
    onnx.save(_writer(step), folder / WRITE_FILE)


def _writer(step: StepModule) -> onnx.ModelProto:
    """Built by hand so that it is one ScatterND a table, which ONNX Runtime can run in place."""
    nodes, inputs, outputs = [], [], []
    declare = helper.make_tensor_value_info
    for name, shape in step.tables.items():
        table = f"table.{name}"
        operands = [
            declare(table, TensorProto.FLOAT, ["rows", *shape]),
            declare(f"{table}.where", TensorProto.INT64, [None, 3]),
            declare(f"{table}.entry", TensorProto.FLOAT, [None, shape.depth]),
        ]
        nodes.append(helper.make_node("ScatterND", [o.name for o in operands], [f"{table}.next"]))
        inputs += operands
        outputs.append(declare(f"{table}.next", TensorProto.FLOAT, ["rows", *shape]))
    graph = helper.make_graph(nodes, "write", inputs, outputs)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)

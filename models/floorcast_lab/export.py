"""Writes a torch module as one ONNX file."""

import logging
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn


def export_onnx(
    module: nn.Module,
    path: Path,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    dynamic: Mapping[str, Sequence[int]] | None = None,
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Exports `module(*inputs.values())` in eval mode.

    Axis 0 of every input may vary, unless `dynamic` lists that input's varying axes. Give each
    such axis a size of at least 2 in the example: torch takes a size of 1 for a constant.
    """
    shapes: Any = torch.export.ShapesCollection()  # type: ignore[no-untyped-call]
    for name, example in inputs.items():
        shapes[example] = dict.fromkeys((dynamic or {}).get(name, [0]), torch.export.Dim.DYNAMIC)
    examples = tuple(inputs.values())
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(),
            examples,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=shapes.dynamic_shapes(module, examples),
            verbose=False,
        )
    assert program is not None
    # The exporter records stack traces, and with them the paths of the machine it ran on.
    ClearMetadataAndDocStringPass()(program.model)
    graph = program.model.graph
    made = [value for node in graph for value in node.outputs]
    for value in [*graph.inputs, *graph.initializers.values(), *made]:
        value.metadata_props.clear()
    program.model.metadata_props.update(metadata or {})
    program.save(path, external_data=False)

"""Writes MTCNN's three graphs, which point into the `mtcnn` wheel for their weights.

Run `python -m floorcast_lab.faces.mtcnn_graphs` to write them again.
"""

import math
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from floorcast.faces.mtcnn import wheel_weights
from floorcast.runtime.session import BUNDLED_WEIGHTS

# In a joblib file each array follows this end of its header, a padding length and the padding.
_HEADER_END = b"K\x10ub"


class _Graph:
    """Layers must be added in the order in which the file stores their weights."""

    def __init__(self, network: str) -> None:
        self._network = network
        self._file = wheel_weights(network)
        self._position = 0
        self._nodes: list[onnx.NodeProto] = []
        self._tensors: list[TensorProto] = []

    def op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def weight(self, *shape: int) -> str:
        padding = self._file.index(_HEADER_END, self._position) + len(_HEADER_END)
        start, length = padding + 1 + self._file[padding], 4 * math.prod(shape)
        self._position = start + length
        tensor = TensorProto(name=f"w{start}", dims=shape, data_type=TensorProto.FLOAT)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": self._network, "offset": start, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._tensors.append(tensor)
        return tensor.name

    def image(self) -> str:
        """BGR bytes to channels-first RGB in -1..1."""
        x = self.op("Cast", self.op("Transpose", "image", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
        x = self.op("Gather", x, self.constant([2, 1, 0], np.int64), axis=1)
        return self.op("Mul", self.op("Sub", x, self.constant(127.5)), self.constant(1 / 128))

    def conv(self, x: str, kernel: int, inputs: int, outputs: int) -> str:
        weight = self.op(
            "Transpose", self.weight(kernel, kernel, inputs, outputs), perm=[3, 2, 0, 1]
        )
        return self.op("Conv", x, weight, self.weight(outputs))

    def conv_block(self, x: str, kernel: int, inputs: int, outputs: int) -> str:
        return self.op("PRelu", self.conv(x, kernel, inputs, outputs), self.weight(outputs, 1, 1))

    def pool(self, x: str, kernel: int, padding: str) -> str:
        return self.op("MaxPool", x, kernel_shape=[kernel] * 2, strides=[2, 2], auto_pad=padding)

    def dense(self, x: str, inputs: int, outputs: int) -> str:
        return self.op("Gemm", x, self.weight(inputs, outputs), self.weight(outputs))

    def dense_block(self, x: str, inputs: int, outputs: int) -> str:
        x = self.op("Flatten", self.op("Transpose", x, perm=[0, 3, 2, 1]))
        return self.op("PRelu", self.dense(x, inputs, outputs), self.weight(outputs))

    def model(self, *outputs: str) -> onnx.ModelProto:
        """The last output is turned into probabilities."""
        outputs = (*outputs[:-1], self.op("Softmax", outputs[-1], axis=1))
        graph = helper.make_graph(
            self._nodes,
            self._network,
            [helper.make_tensor_value_info("image", TensorProto.UINT8, ["n", "h", "w", 3])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._tensors,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def _pnet() -> onnx.ModelProto:
    g = _Graph("pnet")
    x = g.pool(g.conv_block(g.image(), 3, 3, 10), 2, "SAME_UPPER")
    x = g.conv_block(g.conv_block(x, 3, 10, 16), 3, 16, 32)
    return g.model(g.conv(x, 1, 32, 4), g.conv(x, 1, 32, 2))


def _rnet() -> onnx.ModelProto:
    g = _Graph("rnet")
    x = g.pool(g.conv_block(g.image(), 3, 3, 28), 3, "SAME_UPPER")
    x = g.pool(g.conv_block(x, 3, 28, 48), 3, "VALID")
    x = g.dense_block(g.conv_block(x, 2, 48, 64), 576, 128)
    return g.model(g.dense(x, 128, 4), g.dense(x, 128, 2))


def _onet() -> onnx.ModelProto:
    g = _Graph("onet")
    x = g.pool(g.conv_block(g.image(), 3, 3, 32), 3, "SAME_UPPER")
    x = g.pool(g.conv_block(x, 3, 32, 64), 3, "VALID")
    x = g.pool(g.conv_block(x, 3, 64, 64), 2, "SAME_UPPER")
    x = g.dense_block(g.conv_block(x, 2, 64, 128), 1152, 256)
    return g.model(g.dense(x, 256, 4), g.dense(x, 256, 10), g.dense(x, 256, 2))


def graphs() -> dict[str, bytes]:
    return {
        f"mtcnn-{m.graph.name}.onnx": m.SerializeToString() for m in (_pnet(), _rnet(), _onet())
    }


if __name__ == "__main__":
    for file_name, content in graphs().items():
        (BUNDLED_WEIGHTS / file_name).write_bytes(content)

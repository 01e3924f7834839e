"""ONNX Runtime sessions."""

from pathlib import Path

import onnxruntime as ort

BUNDLED_WEIGHTS = Path(__file__).parent.parent / "weights"


def open_session(path: Path) -> ort.InferenceSession:
    """A CPU session that runs on its caller's thread: the stages already have one each."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])

"""ONNX Runtime sessions."""

from collections.abc import Mapping
from pathlib import Path

import onnxruntime as ort

BUNDLED_WEIGHTS = Path(__file__).parent.parent / "weights"


def open_session(path: Path, *, files: Mapping[str, bytes] | None = None) -> ort.InferenceSession:
    """A CPU session that runs on its caller's thread: the stages already have one each.

    `files` holds, by name, any files that the graph's weights lie in.
    """
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    for name, content in (files or {}).items():
        options.add_external_initializers_from_files_in_memory([name], [content], [len(content)])
    return ort.InferenceSession(path, options, providers=["CPUExecutionProvider"])

"""ONNX Runtime sessions."""

import os
from collections.abc import Mapping
from pathlib import Path

import onnxruntime as ort

from floorcast.errors import FloorcastError

BUNDLED_WEIGHTS = Path(__file__).parent.parent / "weights"
CUDA_PROVIDER = "CUDAExecutionProvider"


def open_session(
    path: Path, *, cuda: bool = False, files: Mapping[str, bytes] | None = None
) -> ort.InferenceSession:
    """A session that runs on its caller's thread: the stages already have one each.

    `files` holds, by name, any files that the graph's weights lie in.
    """
    if os.environ.get("ORT_DISABLE_TELEMETRY") == "1":
        # For a program that imported ONNX Runtime before this package could set the variable.
        ort.disable_telemetry_events()
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    for name, content in (files or {}).items():
        options.add_external_initializers_from_files_in_memory([name], [content], [len(content)])
    providers: list[str | tuple[str, dict[str, str]]] = ["CPUExecutionProvider"]
    if cuda:
        ort.preload_dlls()
        # The default search times every convolution again for each new batch size.
        providers.insert(0, (CUDA_PROVIDER, {"cudnn_conv_algo_search": "HEURISTIC"}))
    try:
        session = ort.InferenceSession(path, options, providers=providers)
    except Exception as error:  # ONNX Runtime's errors share no base class.
        raise FloorcastError(f"cannot load {path}: {str(error).splitlines()[0]}") from error
    if cuda and CUDA_PROVIDER not in session.get_providers():
        raise FloorcastError("ONNX Runtime could not start CUDA; run `floorcast doctor`")
    return session

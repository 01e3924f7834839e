"""Samples and pixels in, speaking events out. Start at `floorcast.engine`."""

import os

# ONNX Runtime reports usage to its makers unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

"""ONNX Runtime and torch backends, devices, and weight files."""

import os

# ONNX Runtime reports usage to its makers unless this is set before it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

"""ONNX Runtime and torch backends, devices, and weight files."""

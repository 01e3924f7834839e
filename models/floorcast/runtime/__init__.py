"""ONNX sessions, devices and weight files."""

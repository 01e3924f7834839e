"""The published models in torch: their steps, their conversion to ONNX, and a CUDA backend."""

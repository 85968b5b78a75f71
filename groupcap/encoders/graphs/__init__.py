"""The encoders as ONNX graphs, written straight from their weight files. None needs PyTorch."""

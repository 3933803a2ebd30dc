"""Running trained networks: the ONNX Runtime and PyTorch backends, export, quantization and devices."""

import os

# ONNX Runtime's wheels send telemetry to Microsoft, and store a device id, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

"""The Surgewatch service."""

import os

# onnxruntime reports to its makers, and keeps a device id in the home folder, unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

"""Offline training, evaluation and export."""

import app  # noqa: F401  # switches telemetry off before an exporter can load onnxruntime

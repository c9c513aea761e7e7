"""ONNX bundles: manifests, loading and the shipped defaults."""

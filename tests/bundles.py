"""Small real bundles with known answers."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from app.varistor.life import OUTPUT_COUNT
from app.varistor.life_features import FEATURE_COUNT
from training.export import make_bundle


def fixed_life(folder, surges, better=True, breaks=False):
    """A real bundle that gives every module the same life; one that `breaks` passes its check and then gives NaN."""
    bias = np.log([surges] * 7 + [1] * (OUTPUT_COUNT - 7)).astype(np.float32)
    weights = np.full((FEATURE_COUNT, OUTPUT_COUNT), 3e38 * breaks, np.float32)
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["features", "weights", "bias"], ["output"])],
        "fixed",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, FEATURE_COUNT])],
        [helper.make_tensor_value_info("output", TensorProto.FLOAT, [None, OUTPUT_COUNT])],
        [numpy_helper.from_array(weights, "weights"), numpy_helper.from_array(bias, "bias")],
    )
    onnx = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()
    bundle = make_bundle(
        "life", onnx, seed=0, trained_on="user_data", description="fixed", scores={}, better_than_shipped=better
    )
    bundle.save(folder)
    return bundle.manifest.id

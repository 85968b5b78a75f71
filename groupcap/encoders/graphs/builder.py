"""Write an ONNX graph one operator at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

INPUT = "input"
FLOAT32 = onnx.TensorProto.FLOAT
CONTRIB = "com.microsoft"  # the domain of ONNX Runtime's own operators


class Graph:
    """A value is the name of a node's output. Any other argument of an operator is a constant."""

    def __init__(self, input_type: DTypeLike, input_shape: Sequence[int]) -> None:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(input_type))
        first = helper.make_tensor_value_info(INPUT, kind, input_shape)
        self._model = helper.make_model(
            helper.make_graph([], "encoder", [first], []),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(CONTRIB, 1)],
            ir_version=10,
        )

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.outputs(1, kind, *inputs, **attributes)[0]

    def outputs(self, count: int, kind: str, *inputs: Any, **attributes: Any) -> list[str]:
        nodes = self._model.graph.node
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        outputs = [f"node {len(nodes)}.{number}" for number in range(count)]
        nodes.append(helper.make_node(kind, names, outputs, **attributes))
        return outputs

    def split(self, value: str, sizes: Sequence[int], axis: int = 0) -> list[str]:
        return self.outputs(len(sizes), "Split", value, sizes, axis=axis)

    def finished(self, output: str) -> onnx.ModelProto:
        self._model.graph.output.append(helper.make_tensor_value_info(output, FLOAT32, None))
        return self._model

    def _constant(self, value: Any) -> str:
        constants, array = self._model.graph.initializer, np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        constants.append(numpy_helper.from_array(array, name := f"constant {len(constants)}"))
        return name

"""Lays out nodes as ONNX's protocol buffers, and writes them."""

from __future__ import annotations

import collections
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

from sampan import io
from sampan.core.symbolic import is_known
from sampan.inference.onnx.nodes import Block
from sampan.inference.onnx.schema import library, type_code
from sampan.static.ir.graph import Value

# A protocol buffer holds 2 GiB at most. This leaves room for the nodes.
_MAX_INLINE_BYTES = 2**31 - 2**27
_MIN_EXTERNAL_BYTES, _ALIGNMENT = 1024, 4096


class Writer:
    """Names the Values of one model. Its inputs and outputs keep the names that they are given."""

    def __init__(self, main: Block, names: Mapping[Value, str], opset: int) -> None:
        self._main, self._names, self._opset = main, dict(names), opset
        self._taken, self._counts = set(names.values()), collections.Counter[str]()
        read = dict.fromkeys(value for node in main.walk() for value in node.inputs)
        self._constants = {v: v.constant for v in read if v is not None and v.constant is not None}
        self._symbols = {
            size: f"{names[value]}_dim{axis}"
            for value in main.inputs
            for axis, size in enumerate(value.shape)
            if not is_known(size)
        }

    def _name(self, value: Value | None) -> str:
        if value is None:
            return ""
        if value not in self._names:
            name = value.name
            while name in self._taken:
                self._counts[value.name] += 1
                name = f"{value.name}_{self._counts[value.name]}"
            self._taken.add(name)
            self._names[value] = name
        return self._names[value]

    def _declare(self, value: Value) -> Any:
        shape = [size if is_known(size) else self._symbols.get(size) for size in value.shape]
        code = type_code(value.spec.dtype)
        return library().helper.make_tensor_value_info(self._name(value), code, shape)

    def _graph(self, block: Block, name: str) -> Any:
        helper, nodes = library().helper, []
        for node in block.nodes:
            inputs, outputs = (
                list(map(self._name, node.inputs)),
                list(map(self._name, node.outputs)),
            )
            attributes = {
                key: self._graph(each, f"{outputs[0]}_{key}") if isinstance(each, Block) else each
                for key, each in node.attributes.items()
            }
            nodes.append(helper.make_node(node.op_type, inputs, outputs, outputs[0], **attributes))
        ends = (list(map(self._declare, values)) for values in (block.inputs, block.outputs))
        return helper.make_graph(nodes, name, *ends)

    def model(self, data: tuple[str, BinaryIO] | None = None) -> Any:
        """Return the ModelProto. Given a file's name and the file, large constants go there."""
        helper = library().helper
        model = helper.make_model_gen_version(
            self._graph(self._main, "main"),
            opset_imports=[helper.make_opsetid("", self._opset)],
            producer_name="sampan",
        )
        offset = 0
        for value, tensor in self._constants.items():
            stored = model.graph.initializer.add(
                name=self._name(value), data_type=type_code(tensor.dtype), dims=tensor.shape
            )
            raw = tensor.numpy().tobytes()
            if data is None or len(raw) < _MIN_EXTERNAL_BYTES:
                stored.raw_data = raw
                continue
            stored.data_location = stored.EXTERNAL
            for key, entry in {"location": data[0], "offset": offset, "length": len(raw)}.items():
                stored.external_data.add(key=key, value=str(entry))
            offset += data[1].write(raw) + data[1].write(bytes(-len(raw) % _ALIGNMENT))
        return model

    def save(self, path: Path) -> None:
        """Write the model, and its weights beside it if they are too large: both or neither."""
        size = sum(x.size * x.dtype.itemsize for x in self._constants.values())
        with io.atomic_files(path.parent) as files:
            if size <= _MAX_INLINE_BYTES:
                model = self.model()
            else:
                with files.open(name := f"{path.name}.data") as file:
                    model = self.model((name, file))
            files.write(path.name, model.SerializeToString())

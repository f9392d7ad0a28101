"""The way in which Paddle's own layers make variables and append ops by name."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sampan import static
from sampan.core import Tensor, get_default_dtype, set_default_dtype, state, to_tensor, unique_name
from sampan.core.arguments import as_list
from sampan.core.dispatch.shape_inference import UNKNOWN, Spec
from sampan.core.dtypes import DTypeLike, dtype_or_default
from sampan.nn import ParamAttr
from sampan.nn.initializer import Initializer
from sampan.nn.parameters import ParamAttrLike, new_parameter
from sampan.static.ir.builder import current_builder
from sampan.static.ir.graph import Value
from sampan.static.static_mode import placeholder

__all__ = ["LayerHelper"]


class LayerHelper:
    """Serves one call of a layer function, whose arguments are ``kwargs``."""

    get_default_dtype = staticmethod(get_default_dtype)
    set_default_dtype = staticmethod(set_default_dtype)
    # The release whose rules the ops follow, if not the latest.
    _release: int | None = None

    def __init__(self, layer_type: str, /, **kwargs: Any) -> None:
        self.layer_type, self.kwargs = layer_type, kwargs
        self.name = kwargs.get("name") or unique_name.generate(layer_type)

    @property
    def main_program(self) -> static.Program:
        """The default main program."""
        return static.default_main_program()

    @property
    def startup_program(self) -> static.Program:
        """The default startup program."""
        return static.default_startup_program()

    def append_op(
        self,
        type: str | None = None,
        inputs: Mapping[str, Any] | None = None,
        outputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, Any] | None = None,
        stop_gradient: bool | None = None,
    ) -> Any:
        """Call one of Paddle's ops, and store its results in ``outputs``."""
        block = self.main_program.current_block()
        return block._append_op(type, inputs, outputs, attrs, stop_gradient, self._release)

    def multiple_input(self, input_param_name: str = "input") -> list[Tensor]:
        """Return the tensor or the tensors in an argument."""
        return [self.to_variable(each) for each in as_list(self.kwargs.get(input_param_name))]

    def input(self, input_param_name: str = "input") -> Tensor:
        """Return the one tensor in an argument."""
        if len(inputs := self.multiple_input(input_param_name)) != 1:
            raise ValueError(
                f"{self.layer_type}: {input_param_name} has {len(inputs)} tensors, but takes one."
            )
        return inputs[0]

    def input_dtype(self, input_param_name: str = "input") -> Any:
        """Return the dtype that the tensors in an argument share, or None if it has none."""
        dtypes = list(dict.fromkeys(x.dtype for x in self.multiple_input(input_param_name)))
        if len(dtypes) > 1:
            raise ValueError(f"{self.layer_type}: {input_param_name} mixes the dtypes {dtypes}.")
        return dtypes[0] if dtypes else None

    @staticmethod
    def to_variable(value: Any, name: str | None = None) -> Tensor:
        """Return a tensor as it is, and an array as a tensor called ``name``."""
        if isinstance(value, Tensor):
            return value
        tensor = to_tensor(value)
        tensor.name = name or tensor.name
        return tensor

    @property
    def param_attr(self) -> Any:
        """The argument ``param_attr``, as a ParamAttr or a list of them."""
        given = self.kwargs.get("param_attr")
        is_listed = isinstance(given, (list, tuple))
        return (
            list(map(ParamAttr._to_attr, as_list(given)))
            if is_listed
            else ParamAttr._to_attr(given)
        )

    @property
    def bias_attr(self) -> Any:
        """The argument ``bias_attr``, as a ParamAttr or False."""
        return ParamAttr._to_attr(self.kwargs.get("bias_attr"))

    def multiple_param_attr(self, length: int) -> list[Any]:
        """Return a ParamAttr for each of ``length`` inputs."""
        if len(attrs := as_list(self.param_attr)) not in (1, length):
            raise ValueError(f"{self.layer_type}: {len(attrs)} param_attr for {length} inputs.")
        return attrs * (length // len(attrs))

    def iter_inputs_and_params(self, input_param_name: str = "input") -> Iterator[tuple[Any, Any]]:
        """Pair each input with its ParamAttr."""
        inputs = self.multiple_input(input_param_name)
        return zip(inputs, self.multiple_param_attr(len(inputs)), strict=True)

    def create_parameter(
        self,
        attr: ParamAttrLike,
        shape: Sequence[int],
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
        stop_gradient: bool = False,
    ) -> Any:
        """Return a parameter named after the layer, or None if ``attr`` is False."""
        parameter = new_parameter(self.name, shape, attr, dtype, is_bias, default_initializer)
        if parameter is not None and stop_gradient:
            parameter.stop_gradient = True
        return parameter

    def get_parameter(self, name: str) -> Tensor:
        """Return the main program's parameter ``name``."""
        if not isinstance(found := self.main_program.global_block().var(name), static.Parameter):
            raise ValueError(f"{self.layer_type}: {name} is not a parameter.")
        return found

    def create_variable_for_type_inference(
        self,
        dtype: DTypeLike | None = None,
        stop_gradient: bool = False,
        shape: Sequence[int] | None = None,
    ) -> Tensor:
        """Return a blank tensor. The op whose output it becomes decides its dtype and shape."""
        return self.create_variable(dtype=dtype, stop_gradient=stop_gradient, shape=shape)

    def create_variable(
        self,
        name: str | None = None,
        dtype: DTypeLike | None = None,
        shape: Sequence[int] | None = None,
        persistable: bool = False,
        stop_gradient: bool = False,
    ) -> Tensor:
        """Like `create_variable_for_type_inference`, with a name, and perhaps kept in the scope."""
        recorder, name = current_builder(), name or unique_name.generate(f"{self.name}.tmp")
        element = dtype_or_default(dtype)
        if recorder is None:
            blank = to_tensor([], element)
            blank._clear_dataptr()
            blank.name, blank.persistable, blank.stop_gradient = name, persistable, stop_gradient
            return blank
        if persistable and shape is None:
            return placeholder(name, element, True)
        value = Value(name, Spec([UNKNOWN] if shape is None else shape, element))
        value.persistable, value.blocks_gradient = persistable, stop_gradient
        value.stop_gradient = stop_gradient or not element.is_differentiable
        return recorder.variable(value)

    def create_global_variable(self, persistable: bool = False, **kwargs: Any) -> Tensor:
        """Do `create_variable`, as a program has only one block of variables."""
        return self.create_variable(persistable=persistable, **kwargs)

    def create_or_get_global_variable(self, name: str, **kwargs: Any) -> tuple[Tensor, bool]:
        """Return the main program's variable ``name``, and whether it is new."""
        if (block := self.main_program.global_block()).has_var(name):
            return block.var(name), False
        return self.create_global_variable(name=name, **kwargs), True

    def set_variable_initializer(self, var: Tensor, initializer: Initializer) -> None:
        """Have the startup program give ``var`` its first value."""
        state.initialize(var, lambda: initializer.make(tuple(var.shape), var.dtype))

    def append_bias_op(
        self, input_var: Tensor, dim_start: int = 1, dim_end: int | None = None
    ) -> Tensor:
        """Add a new bias along these axes, unless ``bias_attr`` is False."""
        shape = list(input_var.shape[dim_start:dim_end])
        if (bias := self.create_parameter(self.bias_attr, shape, input_var.dtype, True)) is None:
            return input_var
        return self._applied("elementwise_add", {"X": input_var, "Y": bias}, {"axis": dim_start})

    def append_activation(self, input_var: Tensor, act: Any = None) -> Tensor:
        """Apply the op that ``act`` names: by itself, or under "type" beside its attributes."""
        if (act := act or self.kwargs.get("act")) is None:
            return input_var
        attrs = {"type": act} if isinstance(act, str) else dict(act)
        return self._applied(attrs.pop("type"), {"X": input_var}, attrs)

    def _applied(self, type: str, inputs: dict[str, Tensor], attrs: dict[str, Any]) -> Tensor:
        out = self.create_variable_for_type_inference(inputs["X"].dtype)
        self.append_op(type, inputs, {"Out": out}, attrs)
        return out

    def is_instance(self, param_name: str, cls: type) -> None:
        """Raise unless an argument is a ``cls``."""
        if not isinstance(given := self.kwargs.get(param_name), cls):
            raise TypeError(
                f"{self.layer_type}: {param_name} is {given!r}, but must be a {cls.__name__}."
            )


def _create_tensor(
    type: Any = None,
    name: str | None = None,
    shape: Any = None,
    dtype: Any = None,
    persistable: bool = False,
) -> Tensor:
    """Return a blank tensor to be an op's output, which decides what kind it is."""
    return LayerHelper("tensor").create_variable(name, dtype, shape, persistable)

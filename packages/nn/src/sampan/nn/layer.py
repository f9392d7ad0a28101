"""The base class of models and their parts."""

from __future__ import annotations

import re
import textwrap
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

from sampan.core import Parameter, Tensor, unique_name
from sampan.core.arguments import IntsLike
from sampan.core.dispatch.modes import current_mode
from sampan.core.dtypes import DType, DTypeLike, as_dtype, dtype_or_default
from sampan.core.ops import zeros
from sampan.core.ops.selected_rows import to_dense
from sampan.core.places import Place
from sampan.nn.hooks import Hook, HookRemoveHelper, Hooks, WithKeywords, call_with_hooks
from sampan.nn.initializer import Initializer
from sampan.nn.parameters import ParamAttr, ParamAttrLike, new_parameter
from sampan.nn.state_dict import load_state
from sampan.nn.tree import Tree

if TYPE_CHECKING:
    from typing_extensions import Self

# Before a capitalized word, and between a small letter and a capital: LSTM|Cell, Re|LU, Conv2D.
_WORD_BOUNDARY = re.compile(r"(?<=.)(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")


def _convert(tensor: Tensor, dtype: DType, place: Place | None = None) -> None:
    """Convert or move a tensor and its gradient, keeping the object that optimizers hold."""
    if tensor.dtype is not dtype or place not in (None, tensor.place):
        grad = tensor.grad
        tensor.data = tensor.detach().to(place, dtype)
        if grad is not None:
            tensor.grad = to_dense(grad).to(place, dtype)


def _is_dtype(given: Any) -> bool:
    try:
        return bool(as_dtype(given))
    except (TypeError, ValueError):
        return False


class Layer(Tree):
    """A part of a model. Subclasses make their members in ``__init__`` and compute in `forward`.

    Assigning a Parameter, a Layer or a Tensor to an attribute registers it. The attribute
    ``training`` says whether the layer is in training mode, which `train` and `eval` set.

    Args:
        name_scope: Starts the parameters' names. By default it is the class's name in snake case.
        dtype: That of new parameters, kept as ``_dtype``. None takes the default dtype.

    >>> class Residual(paddle.nn.Layer):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.linear = paddle.nn.Linear(4, 4)
    ...
    ...     def forward(self, x):
    ...         return x + self.linear(x)
    >>> Residual()(paddle.ones([2, 4])).shape
    [2, 4]
    """

    def __init__(self, name_scope: str | None = None, dtype: DTypeLike | None = None) -> None:
        super().__init__()
        scope = name_scope or _WORD_BOUNDARY.sub("_", type(self).__name__).lower()
        self.training = True
        self._full_name = unique_name.generate(scope)
        self._dtype: DTypeLike = dtype_or_default(dtype).label
        self._forward_pre_hooks: Hooks = OrderedDict()
        self._forward_post_hooks: Hooks = OrderedDict()
        self._state_dict_hooks: Hooks = OrderedDict()

    def __call__(self, *inputs: Any, **kwargs: Any) -> Any:
        """Run `forward`, and the hooks around it."""
        if current_mode() is not None and (
            convert := getattr(current_mode(), "convert_callee", None)
        ):
            return call_with_hooks(self, convert(self.forward), inputs, kwargs, convert)
        if self._forward_pre_hooks or self._forward_post_hooks:
            return call_with_hooks(self, self.forward, inputs, kwargs)
        return self.forward(*inputs, **kwargs)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        """Compute the layer's output. Call the layer itself, so that its hooks run.

        Args:
            *inputs, **kwargs: Whatever the layer was called with.

        >>> class Double(paddle.nn.Layer):
        ...     def forward(self, x):
        ...         return 2 * x
        >>> Double()(paddle.to_tensor(3)).item()
        6
        """
        raise NotImplementedError(f"{type(self).__name__} does not define forward.")

    def full_name(self) -> str:
        """Return the layer's unique name, such as ``linear_0``."""
        return self._full_name

    @overload
    def create_parameter(
        self,
        shape: IntsLike,
        attr: ParamAttr | Initializer | str | Literal[True] | None = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Parameter: ...
    @overload
    def create_parameter(
        self,
        shape: IntsLike,
        attr: ParamAttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Any: ...
    def create_parameter(
        self,
        shape: IntsLike,
        attr: ParamAttrLike = None,
        dtype: DTypeLike | None = None,
        is_bias: bool = False,
        default_initializer: Initializer | None = None,
    ) -> Any:
        """Return a parameter named after this layer, or None if ``attr`` is False.

        Assign it to an attribute to register it. `sampan.nn.create_parameter` has the details.
        """
        return new_parameter(self._full_name, shape, attr, dtype, is_bias, default_initializer)

    def create_tensor(
        self,
        name: str | None = None,
        persistable: bool | None = None,
        dtype: DTypeLike | None = None,
    ) -> Tensor:
        """Return an empty tensor named after this layer."""
        tensor = zeros([0], dtype)
        prefix = f"{self._full_name}."
        tensor.name = prefix + name if name else unique_name.generate(f"{prefix}_generated_var")
        tensor.persistable = bool(persistable)
        return tensor

    create_variable = create_tensor

    def train(self, mode: bool = True) -> Self:
        """Put this layer and those below it in training mode, and return it.

        Args:
            mode: False does `eval`.

        >>> paddle.nn.Dropout().eval().train().training
        True
        """
        for layer in self.sublayers(include_self=True):
            layer.training = bool(mode)
        return self

    def eval(self) -> Self:
        """Put this layer and those below it in evaluation mode, and return it.

        Dropout then stops, and batch norms use their running statistics. Gradients are still
        recorded, unless under `no_grad`.

        >>> paddle.nn.Dropout().eval()(paddle.ones([2])).tolist()
        [1.0, 1.0]
        """
        # Not through `train`, which subclasses override without its argument.
        return Layer.train(self, False)

    def apply(self, fn: Callable[[Layer], object]) -> Self:
        """Call ``fn`` on each layer below this one, children first, then on it, and return it.

        Args:
            fn: A function of one layer.

        >>> _ = paddle.nn.Sequential(paddle.nn.ReLU()).apply(lambda x: print(type(x).__name__))
        ReLU
        Sequential
        """
        for layer in self.children():
            layer.apply(fn)
        fn(self)
        return self

    def clear_gradients(self, set_to_zero: bool = True) -> None:
        """Set the trainable parameters' gradients to zeros, or else to None."""
        for parameter in self.parameters():
            if parameter.trainable:
                parameter.clear_gradient(set_to_zero)

    def register_forward_pre_hook(
        self, hook: Hook, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """Call ``hook(layer, inputs)`` before `forward`. What it returns replaces the inputs.

        With ``with_kwargs`` it is ``hook(layer, inputs, kwargs)``, and returns both or None.
        """
        hook = WithKeywords(hook) if with_kwargs else hook
        return HookRemoveHelper(self._forward_pre_hooks, hook, prepend)

    def register_forward_post_hook(
        self, hook: Hook, prepend: bool = False, with_kwargs: bool = False
    ) -> HookRemoveHelper:
        """Call ``hook(layer, inputs, output)`` after `forward`. Its result replaces the output.

        With ``with_kwargs`` it is ``hook(layer, inputs, kwargs, output)``.
        """
        hook = WithKeywords(hook) if with_kwargs else hook
        return HookRemoveHelper(self._forward_post_hooks, hook, prepend)

    register_forward_hook = register_forward_post_hook

    def register_state_dict_hook(self, hook: Hook) -> HookRemoveHelper:
        """Call ``hook(state)`` at the end of `state_dict`. What it returns replaces the state."""
        return HookRemoveHelper(self._state_dict_hooks, hook)

    def state_dict(
        self,
        destination: dict[str, Tensor] | None = None,
        include_sublayers: bool = True,
        structured_name_prefix: str = "",
        use_hook: bool = True,
        keep_vars: bool = True,
    ) -> dict[str, Tensor]:
        """Return the parameters and persistable buffers by dotted name, shared ones under each.

        Args:
            destination: A dict to add them to.
            include_sublayers: False gives only this layer's own.
            structured_name_prefix: Text to put before each name.
            use_hook: Whether to run the state dict's hooks.
            keep_vars: Whether the values are the layer's own tensors, or else detached.

        >>> list(paddle.nn.Sequential(paddle.nn.Linear(2, 3)).state_dict())
        ['0.weight', '0.bias']
        """
        state = OrderedDict() if destination is None else destination
        for name, tensor in (*self._parameters.items(), *self._buffers.items()):
            if tensor is not None and name not in self._non_persistable_buffer_names_set:
                state[structured_name_prefix + name] = tensor if keep_vars else tensor.detach()
        for name, layer in self._sub_layers.items() if include_sublayers else ():
            if layer is not None:
                # A subclass's own `state_dict` may take other arguments, so it is passed over.
                prefix = f"{structured_name_prefix}{name}."
                state.update(Layer.state_dict(layer, None, True, prefix, use_hook, keep_vars))
        for hook in self._state_dict_hooks.values() if use_hook else ():
            if (result := hook(state)) is not None:
                state = result
        return state

    def set_state_dict(
        self, state_dict: Mapping[str, Any], use_structured_name: bool = True
    ) -> tuple[list[str], list[str]]:
        """Copy in tensors or arrays, and return the missing keys and the unexpected ones.

        A value that is absent or has another shape is skipped with a warning. One of another dtype
        raises an error, and then nothing has changed.

        Args:
            state_dict: The values, as `state_dict` or `paddle.load` gives them.
            use_structured_name: Whether the keys are dotted names, or else the tensors' own.

        >>> paddle.nn.Linear(2, 3).set_state_dict(paddle.nn.Linear(2, 3).state_dict())
        ([], [])
        """
        return load_state(Layer.state_dict(self, use_hook=False), state_dict, use_structured_name)

    set_dict = load_dict = set_state_dict

    def to(self, device: Any = None, dtype: Any = None, blocking: bool | None = None) -> Self:
        """Move the layer to a device, or convert all its tensors, and return it.

        As in Paddle, that includes integers, which `astype` spares. ``blocking`` is a hint.
        """
        # Tensor.to knows the spellings. If two probes keep their own dtypes, none was given.
        first, second = (zeros([0], probe).to(device, dtype) for probe in ("bool", "int8"))
        if device is not None and not _is_dtype(device):
            for tensor in (*self.parameters(), *self.buffers()):
                _convert(tensor, tensor.dtype, first.place)
        if first.dtype is second.dtype:
            self.astype(first.dtype)
            for tensor in (*self.parameters(), *self.buffers()):
                _convert(tensor, first.dtype)
        return self

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert the floating-point parameters and buffers in place, and return the layer."""
        wanted = as_dtype(dtype)
        if not wanted.is_differentiable:
            raise TypeError(f"astype: dtype is {wanted.label}, but must be floating or complex.")
        for layer in self.sublayers(include_self=True):
            layer._convert_own(wanted)
        return self

    def _convert_own(self, dtype: DTypeLike) -> None:
        self._dtype = as_dtype(dtype).label
        for tensor in (*self.parameters(False), *self.buffers(False)):
            if tensor.dtype.is_floating_point:
                _convert(tensor, as_dtype(dtype))

    def extra_repr(self) -> str:
        """Return the settings to show when the layer is printed."""
        return ""

    def __repr__(self) -> str:
        settings = self.extra_repr()
        children = [f"({name}): {layer!r}" for name, layer in self._sub_layers.items()]
        inline, lines = ("", [settings, *children]) if "\n" in settings else (settings, children)
        block = "\n" + textwrap.indent("\n".join(lines), "  ") + "\n" if lines else ""
        return f"{type(self).__name__}({inline}{block})"

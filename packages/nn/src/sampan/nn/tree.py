"""A layer as a node in a tree: how it gains members, and how they are listed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from sampan.core import Parameter, Tensor
from sampan.nn.members import Members

if TYPE_CHECKING:
    from sampan.nn.layer import Layer

_Member = TypeVar("_Member")

# In the order of assignment: a Parameter is also a Tensor.
_KINDS = {"_parameters": "Parameter", "_sub_layers": "Layer", "_buffers": "Tensor"}


def _registry_for(value: object) -> str | None:
    if isinstance(value, Tensor):
        return "_parameters" if isinstance(value, Parameter) else "_buffers"
    return "_sub_layers" if isinstance(value, Tree) else None


def _join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _distinct(named: Iterable[tuple[str, _Member]]) -> Iterator[tuple[str, _Member]]:
    seen = set()
    for name, member in named:
        if id(member) not in seen:
            seen.add(id(member))
            yield name, member


class Tree:
    """The part of Layer that holds parameters, sublayers and buffers by name."""

    # A member may be None, which reserves its name.
    _parameters: dict[str, Any]
    _sub_layers: dict[str, Any]
    _buffers: dict[str, Any]

    def __init__(self) -> None:
        self._parameters, self._sub_layers, self._buffers = {}, {}, {}
        self._non_persistable_buffer_names_set: set[str] = set()

    if TYPE_CHECKING:
        # Members that are registered by name are attributes too.
        def __getattr__(self, name: str) -> Any: ...

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = self.__dict__
        if name in _KINDS:
            replacement = dict(value)
            attributes.get(name, {}).clear()
            attributes[name] = Members(self, replacement)
            return
        wanted = _registry_for(value)
        current = next((key for key in _KINDS if name in attributes.get(key, ())), None)
        if not (wanted or current) or isinstance(getattr(type(self), name, None), property):
            object.__setattr__(self, name, value)
            return
        if "_buffers" not in attributes:
            raise ValueError(
                f"{type(self).__name__}: call super().__init__() before assigning {name!r}."
            )
        if current and (value is None or wanted == current):
            attributes[current][name] = value
            return
        # A parameter may take any member's place, and a sublayer a buffer's.
        order = list(_KINDS)
        if current and (not wanted or order.index(wanted) > order.index(current)):
            raise TypeError(
                f"{type(self).__name__}.{name} holds a {_KINDS[current]}, so it takes a "
                f"{_KINDS[current]} or None, not {type(value).__name__}."
            )
        self._forget(name)
        attributes[wanted or ""][name] = value
        if wanted == "_buffers":
            self._non_persistable_buffer_names_set.add(name)

    def __delattr__(self, name: str) -> None:
        if any(name in self.__dict__.get(key, ()) for key in _KINDS):
            self._forget(name)
        else:
            object.__delattr__(self, name)

    def _forget(self, name: str) -> None:
        for key in _KINDS:
            self.__dict__[key].pop(name, None)
        self.__dict__.pop(name, None)
        self._non_persistable_buffer_names_set.discard(name)

    def __getstate__(self) -> dict[str, Any]:
        return dict(self.__dict__)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        for key in _KINDS:
            self.__dict__[key] = Members(self, state[key])

    def _check_member(self, caller: str, key: str, name: str, member: object) -> None:
        if not isinstance(name, str):
            raise TypeError(f"{caller}: name is {name!r}, but must be a string.")
        if member is not None and _registry_for(member) != key:
            raise TypeError(
                f"{caller}: {name!r} must be a {_KINDS[key]} or None, not {type(member).__name__}."
            )
        if key == "_sub_layers":
            return
        if not name or "." in name:
            raise KeyError(f"{caller}: name is {name!r}, but must be neither empty nor dotted.")
        if hasattr(self, name) and name not in self.__dict__[key]:
            raise KeyError(f"{caller}: the attribute {name!r} already exists.")

    def add_parameter(self, name: str, parameter: _Member) -> _Member:
        """Keep ``parameter`` as the attribute ``name``, and return it.

        Args:
            name: The attribute's name, which is also its key in the state dict.
            parameter: A parameter, as `create_parameter` makes.

        >>> model = paddle.nn.Layer()
        >>> scale = model.add_parameter("scale", model.create_parameter([3]))
        >>> model.scale is scale
        True
        """
        self._check_member("add_parameter", "_parameters", name, parameter)
        self._parameters[name] = parameter
        return parameter

    def add_sublayer(self, name: str, sublayer: _Member) -> _Member:
        """Keep ``sublayer`` as the attribute ``name``, and return it.

        Args:
            name: The attribute's name, which is also its part of the state dict's keys.
            sublayer: A layer.

        >>> model = paddle.nn.Layer()
        >>> head = model.add_sublayer("head", paddle.nn.Linear(2, 3))
        >>> list(model.state_dict())
        ['head.weight', 'head.bias']
        """
        self._check_member("add_sublayer", "_sub_layers", name, sublayer)
        self._sub_layers[name] = sublayer
        return sublayer

    def register_buffer(self, name: str, tensor: Tensor | None, persistable: bool = True) -> None:
        """Keep a tensor that is not trained. It is in the state dict if ``persistable``.

        Assigning a tensor to an attribute makes a buffer too, which is not persistable.

        Args:
            name: The attribute's name.
            tensor: Its value.
            persistable: Whether it is saved and loaded with the parameters.

        >>> model = paddle.nn.Layer()
        >>> model.register_buffer("steps", paddle.zeros([1]))
        >>> list(model.state_dict()), model.parameters()
        (['steps'], [])
        """
        self._check_member("register_buffer", "_buffers", name, tensor)
        self._buffers[name] = tensor
        if persistable:
            self._non_persistable_buffer_names_set.discard(name)
        else:
            self._non_persistable_buffer_names_set.add(name)

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """Yield each direct sublayer once, with its name."""
        return _distinct(item for item in self._sub_layers.items() if item[1] is not None)

    def children(self) -> Iterator[Layer]:
        """Yield each direct sublayer once."""
        return (layer for _, layer in self.named_children())

    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Layer] | None = None,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Layer]]:
        """Yield the layers below this one with their dotted names, parents first.

        Those in ``layers_set`` are skipped.
        """
        layer, seen = cast("Layer", self), set() if layers_set is None else layers_set
        if include_self:
            if layer in seen:
                return
            if remove_duplicate:
                seen.add(layer)
            yield prefix, layer
        for name, child in self._sub_layers.items():
            if child is not None:
                yield from child.named_sublayers(_join(prefix, name), True, seen, remove_duplicate)

    def sublayers(self, include_self: bool = False) -> list[Layer]:
        """Return the layers below this one, parents first.

        Args:
            include_self: Whether this layer comes first.

        >>> len(paddle.nn.Sequential(paddle.nn.Linear(2, 3), paddle.nn.ReLU()).sublayers())
        2
        """
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def _named_tensors(
        self, key: str, prefix: str, include_sublayers: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        layers: Iterable[tuple[str, Tree]] = [(prefix, self)]
        if include_sublayers:
            layers = self.named_sublayers(prefix, True, None, remove_duplicate)
        named = (
            (_join(path, name), tensor)
            for path, layer in layers
            for name, tensor in layer.__dict__[key].items()
            if tensor is not None
        )
        return _distinct(named) if remove_duplicate else named

    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Yield the parameters with their dotted names, a layer's own before its sublayers'.

        Args:
            prefix: A name to put before each, with a dot.
            include_sublayers: False gives only this layer's own.
            remove_duplicate: Whether a shared parameter comes only under its first name.

        >>> [name for name, _ in paddle.nn.Linear(2, 3).named_parameters("head")]
        ['head.weight', 'head.bias']
        """
        return self._named_tensors("_parameters", prefix, include_sublayers, remove_duplicate)

    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """Return each parameter once.

        Args:
            include_sublayers: False gives only this layer's own.

        >>> [list(each.shape) for each in paddle.nn.Linear(2, 3).parameters()]
        [[2, 3], [3]]
        """
        return [tensor for _, tensor in self.named_parameters(include_sublayers=include_sublayers)]

    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Yield the buffers with their dotted names, a layer's own before its sublayers'."""
        return self._named_tensors("_buffers", prefix, include_sublayers, remove_duplicate)

    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """Return each buffer once."""
        return [tensor for _, tensor in self.named_buffers(include_sublayers=include_sublayers)]

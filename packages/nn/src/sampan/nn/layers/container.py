"""Layers that only hold other layers or parameters, by position or by name."""

from __future__ import annotations

import itertools
import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, overload

from sampan.core import Parameter
from sampan.nn.layer import Layer

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["LayerDict", "LayerList", "ParameterDict", "ParameterList", "Sequential"]

_Item = TypeVar("_Item")


class _Container(Layer, Generic[_Item]):
    """Keeps its items in one of the layer's own registries, so that they are its members."""

    _registry: ClassVar[str] = "_sub_layers"

    @property
    def _items(self) -> dict[str, _Item]:
        items: dict[str, _Item] = getattr(self, self._registry)
        return items

    def _check(self, name: str, item: _Item) -> None:
        self._check_member(type(self).__name__, self._registry, name, item)

    def _put(self, name: str, item: _Item) -> None:
        self._check(name, item)
        self._items[name] = item

    def __len__(self) -> int:
        return len(self._items)


class _List(_Container[_Item]):
    """Names its items "0", "1" and so on."""

    def _name_at(self, index: int | str) -> str:
        if isinstance(index, str):
            return index
        count = len(self._items)
        if not -count <= (position := operator.index(index)) < count:
            raise IndexError(
                f"{type(self).__name__}: the index {position} is out of range for {count} items."
            )
        return list(self._items)[position]

    def _renumber(self, items: list[_Item]) -> None:
        setattr(self, self._registry, {str(index): item for index, item in enumerate(items)})

    def _slice(self, names: list[str]) -> Any:
        raise NotImplementedError

    @overload
    def __getitem__(self, index: int | str) -> _Item: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | str | slice) -> Any:
        if isinstance(index, slice):
            return self._slice(list(self._items)[index])
        return self._items[self._name_at(index)]

    def __setitem__(self, index: int | str, item: _Item) -> None:
        self._put(self._name_at(index), item)

    def __delitem__(self, index: int | str | slice) -> None:
        items = self._items
        for name in list(items)[index] if isinstance(index, slice) else [self._name_at(index)]:
            del items[name]
        self._after_removal()

    def _after_removal(self) -> None:
        self._renumber(list(self))

    def __iter__(self) -> Iterator[_Item]:
        return iter(self._items.values())

    def append(self, item: _Item) -> Self:
        """Add ``item`` at the end, and return the container."""
        names = map(str, itertools.count(len(self._items)))
        self._put(next(name for name in names if name not in self._items), item)
        return self

    def extend(self, items: Iterable[_Item]) -> Self:
        """Add ``items`` at the end, and return the container."""
        for item in list(items):
            self.append(item)
        return self

    def __iadd__(self, items: Iterable[_Item]) -> Self:
        return self.extend(items)

    def insert(self, index: int, item: _Item) -> Self:
        """Add ``item`` before ``index``, number all the items anew, and return the container."""
        items = list(self)
        if index != len(items):
            self._name_at(index)
        self._check(str(len(items)), item)
        items.insert(index, item)
        self._renumber(items)
        return self

    def pop(self, key: int = -1) -> _Item:
        """Remove the item at ``key``, and return it."""
        item = self[key]
        del self[key]
        return item


class LayerList(_List[Layer]):
    """A list whose layers are registered as sublayers.

    Args:
        sublayers: The layers to start with.

    >>> blocks = paddle.nn.LayerList(paddle.nn.Linear(4, 4) for _ in range(3))
    >>> len(blocks), len(blocks.parameters())
    (3, 6)
    """

    def __init__(self, sublayers: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if sublayers is None else sublayers)

    def _slice(self, names: list[str]) -> LayerList:
        return LayerList(self._items[name] for name in names)

    def __add__(self, other: Iterable[Layer]) -> LayerList:
        return LayerList([*self, *other])


class ParameterList(_List[Parameter]):
    """A list whose parameters are registered."""

    _registry = "_parameters"

    def __init__(self, parameters: Iterable[Parameter] | None = None) -> None:
        super().__init__()
        self.extend(() if parameters is None else parameters)

    def _slice(self, names: list[str]) -> ParameterList:
        return ParameterList(self._items[name] for name in names)


class Sequential(_List[Layer]):
    """Feeds each layer the output of the one before.

    Args:
        *layers: Layers, ``(name, layer)`` pairs, or one dict of layers.

    >>> model = paddle.nn.Sequential(paddle.nn.Linear(4, 8), paddle.nn.ReLU())
    >>> model(paddle.ones([2, 4])).shape
    [2, 8]
    """

    def __init__(self, *layers: Any) -> None:
        super().__init__()
        if len(layers) == 1 and isinstance(layers[0], Mapping):
            layers = tuple(layers[0].items())
        for index, entry in enumerate(layers):
            if not isinstance(entry, (list, tuple)):
                self._put(str(index), entry)
            elif len(entry) == 2 and isinstance(entry[0], str):
                self._put(*entry)
            else:
                raise ValueError(
                    f"Sequential: argument {index} is a {type(entry).__name__}, but not a "
                    "(name, layer) pair. To pass a list of layers, write Sequential(*layers)."
                )

    def _slice(self, names: list[str]) -> Sequential:
        return type(self)(*(self._items[name] for name in names))

    def _after_removal(self) -> None:
        """Keep the other layers' names, and so their keys in a state dict."""

    def forward(self, input: Any) -> Any:
        """Pass ``input`` through the layers in order."""
        for layer in self._sub_layers.values():
            input = layer(input)
        return input


class _Dict(_Container[_Item]):
    def __getitem__(self, key: str) -> _Item:
        return self._items[key]

    def __setitem__(self, key: str, item: _Item) -> None:
        self._put(key, item)

    def __delitem__(self, key: str) -> None:
        del self._items[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __contains__(self, key: object) -> bool:
        return key in self._items

    def keys(self) -> KeysView[str]:
        """Return the names."""
        return self._items.keys()

    def values(self) -> ValuesView[_Item]:
        """Return the items."""
        return self._items.values()

    def items(self) -> ItemsView[str, _Item]:
        """Return the names with their items."""
        return self._items.items()

    def pop(self, key: str) -> _Item:
        """Remove the item named ``key``, and return it."""
        return self._items.pop(key)

    def clear(self) -> None:
        """Remove all the items."""
        self._items.clear()

    def update(self, items: Mapping[str, _Item] | Iterable[tuple[str, _Item]]) -> None:
        """Add or replace items, given as a dict or as ``(name, item)`` pairs."""
        for key, item in dict(items).items():
            self._put(key, item)


class LayerDict(_Dict[Layer]):
    """An ordered dict whose layers are registered as sublayers."""

    def __init__(
        self, sublayers: Mapping[str, Layer] | Iterable[tuple[str, Layer]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if sublayers is None else sublayers)


class ParameterDict(_Dict[Parameter]):
    """An ordered dict whose parameters are registered."""

    _registry = "_parameters"

    def __init__(
        self, parameters: Mapping[str, Parameter] | Iterable[tuple[str, Parameter]] | None = None
    ) -> None:
        super().__init__()
        self.update(() if parameters is None else parameters)

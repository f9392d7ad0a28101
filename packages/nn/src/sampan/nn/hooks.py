"""Forward hooks and their handles."""

from __future__ import annotations

import itertools
import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, TypeAlias

Hook: TypeAlias = Callable[..., Any]
Hooks: TypeAlias = "OrderedDict[int, Hook]"

_ids = itertools.count()


class HookRemoveHelper:
    """Adds ``hook`` to ``hooks``, and can take it out again."""

    def __init__(self, hooks: Hooks, hook: Hook, prepend: bool = False) -> None:
        if not callable(hook):
            raise TypeError(f"A hook must be callable, not {type(hook).__name__}.")
        # An unpickled layer brings ids from another process.
        self._hook_id = next(key for key in _ids if key not in hooks)
        self._hooks = weakref.ref(hooks)
        hooks[self._hook_id] = hook
        hooks.move_to_end(self._hook_id, last=not prepend)

    def remove(self) -> None:
        """Stop calling the hook."""
        if hooks := self._hooks():
            hooks.pop(self._hook_id, None)

    def __getstate__(self) -> tuple[int, Hooks]:
        return self._hook_id, self._hooks() or OrderedDict()

    def __setstate__(self, state: tuple[int, Hooks]) -> None:
        self._hook_id, self._hooks = state[0], weakref.ref(state[1])


class WithKeywords:
    """Marks a hook that also takes the call's keyword arguments."""

    def __init__(self, hook: Hook) -> None:
        self.hook = hook

    def __call__(self, *args: Any) -> Any:
        """Run the hook."""
        return self.hook(*args)


def call_with_hooks(
    layer: Any,
    forward: Callable[..., Any],
    inputs: tuple[Any, ...],
    kwargs: dict[str, Any],
    convert: Callable[[Hook], Hook] = lambda hook: hook,
) -> Any:
    """Return what ``forward`` gives, as the layer's hooks amend it once converted."""
    # The loops take copies because a hook may remove itself.
    for hook in list(layer._forward_pre_hooks.values()):
        if isinstance(hook, WithKeywords):
            inputs, kwargs = convert(hook.hook)(layer, inputs, kwargs) or (inputs, kwargs)
        elif (result := convert(hook)(layer, inputs)) is not None:
            inputs = result if isinstance(result, tuple) else (result,)
    outputs = forward(*inputs, **kwargs)
    for hook in list(layer._forward_post_hooks.values()):
        if isinstance(hook, WithKeywords):
            result = convert(hook.hook)(layer, inputs, kwargs, outputs)
        else:
            result = convert(hook)(layer, inputs, outputs)
        if result is not None:
            outputs = result
    return outputs


def runs_only(layer: Any, forward: Callable[..., Any]) -> bool:
    """Return whether calling ``layer`` just runs ``forward``, so that a shortcut may stand in."""
    has_hooks = layer._forward_pre_hooks or layer._forward_post_hooks
    return not has_hooks and getattr(layer.forward, "__func__", None) is forward

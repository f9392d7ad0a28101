"""ParamAttr, and the creation of parameters."""

from __future__ import annotations

import dataclasses
from typing import Any, TypeAlias

from sampan.core import Parameter, state, unique_name
from sampan.core.arguments import IntsLike, as_shape
from sampan.core.dtypes import DTypeLike, dtype_or_default
from sampan.nn.initializer import Constant, Initializer, XavierUniform
from sampan.nn.initializer.base import global_initializer


@dataclasses.dataclass(eq=False)
class ParamAttr:
    """The settings of a parameter that a layer is about to make.

    Args:
        name: The parameter's name, which is otherwise made up.
        initializer: What gives its first value, from `paddle.nn.initializer`.
        learning_rate: A factor on the optimizer's rate.
        regularizer: Replaces the optimizer's weight decay.
        trainable: False freezes it.
        do_model_average: Kept on the parameter, for code that averages weights.
        need_clip: Whether gradient clipping applies.

    >>> attr = paddle.ParamAttr(initializer=paddle.nn.initializer.Constant(0.5))
    >>> paddle.nn.Linear(1, 2, weight_attr=attr).weight.tolist()
    [[0.5, 0.5]]
    """

    name: str | None = None
    initializer: Initializer | None = None
    learning_rate: float = 1.0
    regularizer: Any = None
    trainable: bool = True
    do_model_average: bool = True
    need_clip: bool = True

    def __post_init__(self) -> None:
        if not isinstance(self.name, str | None):
            raise TypeError(f"ParamAttr: name is {self.name!r}, but must be None or of type str.")
        # As in Paddle, a class is an error only if a parameter is made from it.
        if not isinstance(self.initializer, Initializer | type | None):
            raise TypeError(
                f"ParamAttr: initializer is {self.initializer!r}, but must be None or of type "
                "Initializer."
            )

    def _create(self, name: str, make: state.Make) -> Parameter:
        """Return a parameter with these settings. A subclass may compute one from others."""
        parameter = state.new_parameter(
            name,
            make,
            trainable=self.trainable,
            learning_rate=self.learning_rate,
            regularizer=self.regularizer,
            need_clip=self.need_clip,
        )
        vars(parameter)["do_model_average"] = self.do_model_average
        return parameter

    @staticmethod
    def _to_attr(arg: Any) -> Any:
        """Return the ParamAttr that ``arg`` abbreviates. False stays False: no parameter."""
        if arg is False or isinstance(arg, ParamAttr):
            return arg
        if arg is None or arg is True:
            return ParamAttr()
        if isinstance(arg, str):
            return ParamAttr(name=arg)
        if isinstance(arg, Initializer):
            return ParamAttr(initializer=arg)
        raise TypeError(
            f"A parameter's attr is {arg!r}, but must be a ParamAttr, an initializer, a name, "
            "a bool or None."
        )


ParamAttrLike: TypeAlias = ParamAttr | Initializer | str | bool | None


def new_parameter(
    scope: str,
    shape: IntsLike,
    attr: ParamAttrLike,
    dtype: DTypeLike | None,
    is_bias: bool,
    default_initializer: Initializer | None,
) -> Parameter | None:
    """Make a parameter whose name starts with ``scope``. Every parameter is made here."""
    settings = ParamAttr._to_attr(attr)
    if settings is False:
        return None
    initializer = (
        settings.initializer
        or global_initializer(is_bias)
        or default_initializer
        or (Constant() if is_bias else XavierUniform())
    )
    if not isinstance(initializer, Initializer):
        raise TypeError(f"create_parameter: {initializer!r} is not an initializer.")
    sizes, element = as_shape("create_parameter", shape), dtype_or_default(dtype)
    name = settings.name or unique_name.generate(f"{scope}.{'b' if is_bias else 'w'}")
    parameter: Parameter = settings._create(name, lambda: initializer.make(sizes, element))
    return parameter


def create_parameter(
    shape: IntsLike,
    dtype: DTypeLike,
    name: str | None = None,
    attr: ParamAttrLike = None,
    is_bias: bool = False,
    default_initializer: Initializer | None = None,
) -> Parameter:
    """Return a parameter that belongs to no layer yet.

    Its value comes from the first of: the initializer in ``attr``, the global one,
    ``default_initializer``, and zeros for a bias or XavierUniform for a weight.

    Args:
        shape: A list of sizes.
        dtype: A dtype or its name.
        name: The parameter's name, unless ``attr`` is given.
        attr: A `ParamAttr`.
        is_bias: Whether it is a bias, and so zeros by default.
        default_initializer: An initializer from `paddle.nn.initializer`.

    >>> paddle.create_parameter([2], "float32", is_bias=True).tolist()
    [0.0, 0.0]
    """
    scope = unique_name.generate("create_parameter") if name is None else name
    attr = name if attr is None else attr
    parameter = new_parameter(scope, shape, attr, dtype, is_bias, default_initializer)
    if parameter is None:
        raise ValueError("create_parameter: attr is False, which asks for no parameter.")
    return parameter

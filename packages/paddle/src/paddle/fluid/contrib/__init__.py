"""Paddle 1.8's extras."""

from paddle import _lazy

_RECURRENT = ["BasicGRUUnit", "BasicLSTMUnit", "basic_gru", "basic_lstm"]

__getattr__, __dir__ = _lazy.attach(
    __name__,
    {
        **dict.fromkeys(_RECURRENT, f"{__name__}.layers"),
        "distributed_batch_reader": f"{__name__}.reader",
        "memory_usage": f"{__name__}.memory_usage_calc",
    },
)

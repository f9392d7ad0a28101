"""The layers that Paddle 1.8 keeps in this module."""

from paddle import _lazy
from paddle.fluid._adapting import builds as _builds
from paddle.fluid.layers._activations import *
from paddle.fluid.layers._arithmetic import *
from paddle.fluid.layers._dynamic_rnn import *
from paddle.fluid.layers._features import *
from paddle.fluid.layers._ids import *
from paddle.fluid.layers._images import *
from paddle.fluid.layers._learned import *
from paddle.fluid.layers._objectives import *
from paddle.fluid.layers._pooling import *
from paddle.fluid.layers._previews import *
from paddle.fluid.layers._random import *
from paddle.fluid.layers._shaping import *
from paddle.fluid.layers._tagging import *
from paddle.static._py_func import py_func as py_func
from paddle.static.nn import _recommenders

continuous_value_model = _builds(_recommenders.continuous_value_model)
data_norm = _builds(_recommenders.data_norm)

__getattr__, __dir__ = _lazy.attach(__name__)

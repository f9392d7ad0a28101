# Generated from the definitions by `nox -s stubs`. Do not edit.


from sampan.nn.initializer.basic import Assign as Assign
from sampan.nn.initializer.basic import Bilinear as Bilinear
from sampan.nn.initializer.basic import Constant as Constant
from paddle.fluid.initializer import ConstantInitializer as ConstantInitializer
from sampan.nn.initializer.basic import Dirac as Dirac
from sampan.nn.initializer.base import Initializer as Initializer
from sampan.nn.initializer.variance_scaling import KaimingNormal as KaimingNormal
from sampan.nn.initializer.variance_scaling import KaimingUniform as KaimingUniform
from paddle.fluid.initializer import MSRAInitializer as MSRAInitializer
from sampan.nn.initializer.basic import Normal as Normal
from paddle.fluid.initializer import NormalInitializer as NormalInitializer
from paddle.fluid.initializer import NumpyArrayInitializer as NumpyArrayInitializer
from sampan.nn.initializer.variance_scaling import Orthogonal as Orthogonal
from sampan.nn.initializer.basic import TruncatedNormal as TruncatedNormal
from paddle.fluid.initializer import TruncatedNormalInitializer as TruncatedNormalInitializer
from sampan.nn.initializer.basic import Uniform as Uniform
from paddle.fluid.initializer import UniformInitializer as UniformInitializer
from paddle.fluid.initializer import XavierInitializer as XavierInitializer
from sampan.nn.initializer.variance_scaling import XavierNormal as XavierNormal
from sampan.nn.initializer.variance_scaling import XavierUniform as XavierUniform
from sampan.nn.initializer.variance_scaling import calculate_gain as calculate_gain
from sampan.nn.initializer.base import set_global_initializer as set_global_initializer

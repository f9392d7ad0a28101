# Generated from the definitions by `nox -s stubs`. Do not edit.


from sampan.optimizer.lr._cycles import CosineAnnealingDecay as CosineAnnealingDecay
from sampan.optimizer.lr._cycles import CosineAnnealingWarmRestarts as CosineAnnealingWarmRestarts
from sampan.optimizer.lr._cycles import CyclicLR as CyclicLR
from sampan.optimizer.lr._decays import ExponentialDecay as ExponentialDecay
from sampan.optimizer.lr._decays import InverseTimeDecay as InverseTimeDecay
from sampan.optimizer.lr._scheduler import LRScheduler as LRScheduler
from sampan.optimizer.lr._decays import LambdaDecay as LambdaDecay
from sampan.optimizer.lr._warmups import LinearLR as LinearLR
from sampan.optimizer.lr._warmups import LinearWarmup as LinearWarmup
from sampan.optimizer.lr._decays import MultiStepDecay as MultiStepDecay
from sampan.optimizer.lr._decays import MultiplicativeDecay as MultiplicativeDecay
from sampan.optimizer.lr._decays import NaturalExpDecay as NaturalExpDecay
from sampan.optimizer.lr._warmups import NoamDecay as NoamDecay
from sampan.optimizer.lr._cycles import OneCycleLR as OneCycleLR
from sampan.optimizer.lr._decays import PiecewiseDecay as PiecewiseDecay
from sampan.optimizer.lr._decays import PolynomialDecay as PolynomialDecay
from sampan.optimizer.lr._plateau import ReduceOnPlateau as ReduceOnPlateau
from sampan.optimizer.lr._decays import StepDecay as StepDecay
from paddle.fluid.layers.learning_rate_scheduler import autoincreased_step_counter as autoincreased_step_counter
from paddle.fluid.layers.learning_rate_scheduler import cosine_decay as cosine_decay
from paddle.fluid.layers.learning_rate_scheduler import exponential_decay as exponential_decay
from paddle.fluid.layers.learning_rate_scheduler import inverse_time_decay as inverse_time_decay
from paddle.fluid.layers.learning_rate_scheduler import linear_lr_warmup as linear_lr_warmup
from paddle.fluid.layers.learning_rate_scheduler import natural_exp_decay as natural_exp_decay
from paddle.fluid.layers.learning_rate_scheduler import noam_decay as noam_decay
from paddle.fluid.layers.learning_rate_scheduler import piecewise_decay as piecewise_decay
from paddle.fluid.layers.learning_rate_scheduler import polynomial_decay as polynomial_decay

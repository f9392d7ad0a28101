# Generated from the definitions by `nox -s stubs`. Do not edit.


from sampan.optimizer.sgd_variants import ASGD as ASGD
from sampan.optimizer.adaptive import Adadelta as Adadelta
from sampan.optimizer.adaptive import Adagrad as Adagrad
from sampan.optimizer.adam import Adam as Adam
from sampan.optimizer.adam import AdamW as AdamW
from sampan.optimizer.adam_variants import Adamax as Adamax
from sampan.optimizer.lbfgs import LBFGS as LBFGS
from sampan.optimizer.adam_variants import Lamb as Lamb
from sampan.optimizer.sgd import Momentum as Momentum
from sampan.optimizer.adam_variants import NAdam as NAdam
from sampan.optimizer.optimizer import Optimizer as Optimizer
from sampan.optimizer.adam_variants import RAdam as RAdam
from sampan.optimizer.adaptive import RMSProp as RMSProp
from sampan.optimizer.sgd_variants import Rprop as Rprop
from sampan.optimizer.sgd import SGD as SGD
from paddle.optimizer import lr as lr

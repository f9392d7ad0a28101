# Generated from the definitions by `nox -s stubs`. Do not edit.

from sampan.nn.layer import Layer as _Layer
from sampan.nn.layers.activation import Silu as _Silu
from sampan.nn.layers.container import LayerDict as _LayerDict
from sampan.nn.layers.container import LayerList as _LayerList
from sampan.nn.layers.conv import Conv1D as _Conv1D
from sampan.nn.layers.conv import Conv2D as _Conv2D
from sampan.nn.layers.conv import Conv3D as _Conv3D
from sampan.nn.layers.loss import SmoothL1Loss as _SmoothL1Loss
from sampan.nn.layers.pooling import AdaptiveAvgPool1D as _AdaptiveAvgPool1D
from sampan.nn.layers.pooling import AdaptiveAvgPool2D as _AdaptiveAvgPool2D
from sampan.nn.layers.pooling import AdaptiveAvgPool3D as _AdaptiveAvgPool3D
from sampan.nn.layers.pooling import AdaptiveMaxPool1D as _AdaptiveMaxPool1D
from sampan.nn.layers.pooling import AdaptiveMaxPool2D as _AdaptiveMaxPool2D
from sampan.nn.layers.pooling import AdaptiveMaxPool3D as _AdaptiveMaxPool3D
from sampan.nn.layers.pooling import LPPool1D as _LPPool1D
from sampan.nn.layers.pooling import LPPool2D as _LPPool2D
from sampan.nn.layers.pooling import MaxUnPool1D as _MaxUnPool1D
from sampan.nn.layers.pooling import MaxUnPool2D as _MaxUnPool2D
from sampan.nn.layers.pooling import MaxUnPool3D as _MaxUnPool3D
from sampan.nn.layers.vision import UpsamplingBilinear2D as _UpsamplingBilinear2D
from sampan.nn.layers.vision import UpsamplingNearest2D as _UpsamplingNearest2D
from typing import Any
import builtins

from sampan.nn.layers.pooling import AdaptiveAvgPool1D as AdaptiveAvgPool1D
AdaptiveAvgPool1d = _AdaptiveAvgPool1D
from sampan.nn.layers.pooling import AdaptiveAvgPool2D as AdaptiveAvgPool2D
AdaptiveAvgPool2d = _AdaptiveAvgPool2D
from sampan.nn.layers.pooling import AdaptiveAvgPool3D as AdaptiveAvgPool3D
AdaptiveAvgPool3d = _AdaptiveAvgPool3D
from sampan.nn.layers.loss import AdaptiveLogSoftmaxWithLoss as AdaptiveLogSoftmaxWithLoss
from sampan.nn.layers.pooling import AdaptiveMaxPool1D as AdaptiveMaxPool1D
AdaptiveMaxPool1d = _AdaptiveMaxPool1D
from sampan.nn.layers.pooling import AdaptiveMaxPool2D as AdaptiveMaxPool2D
AdaptiveMaxPool2d = _AdaptiveMaxPool2D
from sampan.nn.layers.pooling import AdaptiveMaxPool3D as AdaptiveMaxPool3D
AdaptiveMaxPool3d = _AdaptiveMaxPool3D
from sampan.nn.layers.dropout import AlphaDropout as AlphaDropout
from sampan.nn.layers.pooling import AvgPool1D as AvgPool1D
from sampan.nn.layers.pooling import AvgPool2D as AvgPool2D
from sampan.nn.layers.pooling import AvgPool3D as AvgPool3D
from sampan.nn.layers.loss import BCELoss as BCELoss
from sampan.nn.layers.loss import BCEWithLogitsLoss as BCEWithLogitsLoss
from sampan.nn.layers.norm import BatchNorm as BatchNorm
from sampan.nn.layers.norm import BatchNorm1D as BatchNorm1D
from sampan.nn.layers.norm import BatchNorm2D as BatchNorm2D
from sampan.nn.layers.norm import BatchNorm3D as BatchNorm3D
from sampan.nn.layers.decoding import BeamSearchDecoder as BeamSearchDecoder
from sampan.nn.layers.rnn import BiRNN as BiRNN
from sampan.nn.layers.linear import Bilinear as Bilinear
from sampan.nn.layers.activation import CELU as CELU
from sampan.nn.layers.loss import CTCLoss as CTCLoss
from sampan.nn.layers.vision import ChannelShuffle as ChannelShuffle
CircularPad1D: Any
CircularPad1d: Any
CircularPad2D: Any
CircularPad2d: Any
CircularPad3D: Any
CircularPad3d: Any
from sampan.optimizer.clip import ClipGradByGlobalNorm as ClipGradByGlobalNorm
from sampan.optimizer.clip import ClipGradByNorm as ClipGradByNorm
from sampan.optimizer.clip import ClipGradByValue as ClipGradByValue
ConstantPad1D: Any
ConstantPad1d: Any
ConstantPad2D: Any
ConstantPad2d: Any
ConstantPad3D: Any
ConstantPad3d: Any
from sampan.nn.layers.conv import Conv1D as Conv1D
from sampan.nn.layers.conv import Conv1DTranspose as Conv1DTranspose
Conv1d = _Conv1D
from sampan.nn.layers.conv import Conv2D as Conv2D
from sampan.nn.layers.conv import Conv2DTranspose as Conv2DTranspose
Conv2d = _Conv2D
from sampan.nn.layers.conv import Conv3D as Conv3D
from sampan.nn.layers.conv import Conv3DTranspose as Conv3DTranspose
Conv3d = _Conv3D
from sampan.nn.layers.loss import CosineEmbeddingLoss as CosineEmbeddingLoss
from sampan.nn.layers.distance import CosineSimilarity as CosineSimilarity
from sampan.nn.layers.loss import CrossEntropyLoss as CrossEntropyLoss
from sampan.nn.layers.decoding import Decoder as Decoder
from sampan.nn.layers.dropout import Dropout as Dropout
from sampan.nn.layers.dropout import Dropout2D as Dropout2D
from sampan.nn.layers.dropout import Dropout3D as Dropout3D
from sampan.nn.layers.activation import ELU as ELU
from sampan.nn.layers.embedding import Embedding as Embedding
from sampan.nn.layers.dropout import FeatureAlphaDropout as FeatureAlphaDropout
from sampan.nn.layers.linear import Flatten as Flatten
from sampan.nn.layers.vision import Fold as Fold
from sampan.nn.layers.pooling import FractionalMaxPool2D as FractionalMaxPool2D
from sampan.nn.layers.pooling import FractionalMaxPool3D as FractionalMaxPool3D
from sampan.nn.layers.activation import GELU as GELU
from sampan.nn.layers.activation import GLU as GLU
from sampan.nn.layers.rnn import GRU as GRU
from sampan.nn.layers.rnn_cells import GRUCell as GRUCell
from sampan.nn.layers.loss import GaussianNLLLoss as GaussianNLLLoss
from sampan.nn.layers.norm import GroupNorm as GroupNorm
from sampan.nn.layers.loss import HSigmoidLoss as HSigmoidLoss
from sampan.nn.layers.activation import Hardshrink as Hardshrink
from sampan.nn.layers.activation import Hardsigmoid as Hardsigmoid
from sampan.nn.layers.activation import Hardswish as Hardswish
from sampan.nn.layers.activation import Hardtanh as Hardtanh
from sampan.nn.layers.loss import HingeEmbeddingLoss as HingeEmbeddingLoss
HuberLoss = _SmoothL1Loss
from sampan.nn.layers.linear import Identity as Identity
from sampan.nn.layers.norm import InstanceNorm1D as InstanceNorm1D
from sampan.nn.layers.norm import InstanceNorm2D as InstanceNorm2D
from sampan.nn.layers.norm import InstanceNorm3D as InstanceNorm3D
from sampan.nn.layers.loss import KLDivLoss as KLDivLoss
from sampan.nn.layers.loss import L1Loss as L1Loss
from sampan.nn.layers.pooling import LPPool1D as LPPool1D
LPPool1d = _LPPool1D
from sampan.nn.layers.pooling import LPPool2D as LPPool2D
LPPool2d = _LPPool2D
from sampan.nn.layers.rnn import LSTM as LSTM
from sampan.nn.layers.rnn_cells import LSTMCell as LSTMCell
from sampan.nn.layer import Layer as Layer
from sampan.nn.layers.container import LayerDict as LayerDict
from sampan.nn.layers.container import LayerList as LayerList
from sampan.nn.layers.norm import LayerNorm as LayerNorm
from sampan.nn.layers.activation import LeakyReLU as LeakyReLU
from sampan.nn.layers.linear import Linear as Linear
from sampan.nn.layers.norm import LocalResponseNorm as LocalResponseNorm
from sampan.nn.layers.activation import LogSigmoid as LogSigmoid
from sampan.nn.layers.activation import LogSoftmax as LogSoftmax
from sampan.nn.layers.loss import MSELoss as MSELoss
from sampan.nn.layers.loss import MarginRankingLoss as MarginRankingLoss
from sampan.nn.layers.pooling import MaxPool1D as MaxPool1D
from sampan.nn.layers.pooling import MaxPool2D as MaxPool2D
from sampan.nn.layers.pooling import MaxPool3D as MaxPool3D
from sampan.nn.layers.pooling import MaxUnPool1D as MaxUnPool1D
from sampan.nn.layers.pooling import MaxUnPool2D as MaxUnPool2D
from sampan.nn.layers.pooling import MaxUnPool3D as MaxUnPool3D
MaxUnpool1d = _MaxUnPool1D
MaxUnpool2d = _MaxUnPool2D
MaxUnpool3d = _MaxUnPool3D
from sampan.nn.layers.activation import Maxout as Maxout
from sampan.nn.layers.activation import Mish as Mish
Module = _Layer
ModuleDict = _LayerDict
ModuleList = _LayerList
from sampan.nn.layers.attention import MultiHeadAttention as MultiHeadAttention
from sampan.nn.layers.loss import MultiLabelMarginLoss as MultiLabelMarginLoss
from sampan.nn.layers.loss import MultiLabelSoftMarginLoss as MultiLabelSoftMarginLoss
from sampan.nn.layers.loss import MultiMarginLoss as MultiMarginLoss
from sampan.nn.layers.loss import NLLLoss as NLLLoss
from sampan.nn.layers.activation import PReLU as PReLU
from sampan.nn.layers.padding import Pad1D as Pad1D
from sampan.nn.layers.padding import Pad2D as Pad2D
from sampan.nn.layers.padding import Pad3D as Pad3D
from sampan.nn.layers.distance import PairwiseDistance as PairwiseDistance
Parameter: Any
from sampan.nn.layers.container import ParameterDict as ParameterDict
from sampan.nn.layers.container import ParameterList as ParameterList
from sampan.nn.layers.vision import PixelShuffle as PixelShuffle
from sampan.nn.layers.vision import PixelUnshuffle as PixelUnshuffle
from sampan.nn.layers.loss import PoissonNLLLoss as PoissonNLLLoss
from sampan.nn.layers.rnn import RNN as RNN
from sampan.nn.layers.rnn_cells import RNNCellBase as RNNCellBase
from sampan.nn.layers.loss import RNNTLoss as RNNTLoss
from sampan.nn.layers.activation import RReLU as RReLU
from sampan.nn.layers.activation import ReLU as ReLU
from sampan.nn.layers.activation import ReLU6 as ReLU6
ReflectionPad1D: Any
ReflectionPad1d: Any
ReflectionPad2D: Any
ReflectionPad2d: Any
ReflectionPad3D: Any
ReflectionPad3d: Any
ReplicationPad1D: Any
ReplicationPad1d: Any
ReplicationPad2D: Any
ReplicationPad2d: Any
ReplicationPad3D: Any
ReplicationPad3d: Any
from sampan.nn.layers.activation import SELU as SELU
from sampan.nn.layers.container import Sequential as Sequential
SiLU = _Silu
from sampan.nn.layers.activation import Sigmoid as Sigmoid
from sampan.nn.layers.activation import Silu as Silu
from sampan.nn.layers.rnn import SimpleRNN as SimpleRNN
from sampan.nn.layers.rnn_cells import SimpleRNNCell as SimpleRNNCell
from sampan.nn.layers.loss import SmoothL1Loss as SmoothL1Loss
from sampan.nn.layers.loss import SoftMarginLoss as SoftMarginLoss
from sampan.nn.layers.activation import Softmax as Softmax
from sampan.nn.layers.activation import Softmax2D as Softmax2D
from sampan.nn.layers.activation import Softplus as Softplus
from sampan.nn.layers.activation import Softshrink as Softshrink
from sampan.nn.layers.activation import Softsign as Softsign
from sampan.nn.layers.norm import SpectralNorm as SpectralNorm
from sampan.nn.layers.activation import Swish as Swish
from sampan.distributed._sync_batch_norm import SyncBatchNorm as SyncBatchNorm
TYPE_CHECKING: bool
from sampan.nn.layers.activation import Tanh as Tanh
from sampan.nn.layers.activation import Tanhshrink as Tanhshrink
from sampan.nn.layers.activation import ThresholdedReLU as ThresholdedReLU
from sampan.nn.layers.transformer import Transformer as Transformer
from sampan.nn.layers.transformer import TransformerDecoder as TransformerDecoder
from sampan.nn.layers.transformer import TransformerDecoderLayer as TransformerDecoderLayer
from sampan.nn.layers.transformer import TransformerEncoder as TransformerEncoder
from sampan.nn.layers.transformer import TransformerEncoderLayer as TransformerEncoderLayer
from sampan.nn.layers.loss import TripletMarginLoss as TripletMarginLoss
from sampan.nn.layers.loss import TripletMarginWithDistanceLoss as TripletMarginWithDistanceLoss
from sampan.nn.layers.linear import Unflatten as Unflatten
from sampan.nn.layers.vision import Unfold as Unfold
from sampan.nn.layers.vision import Upsample as Upsample
from sampan.nn.layers.vision import UpsamplingBilinear2D as UpsamplingBilinear2D
UpsamplingBilinear2d = _UpsamplingBilinear2D
from sampan.nn.layers.vision import UpsamplingNearest2D as UpsamplingNearest2D
UpsamplingNearest2d = _UpsamplingNearest2D
ZeroPad1D: Any
ZeroPad1d: Any
ZeroPad2D: Any
ZeroPad2d: Any
ZeroPad3D: Any
ZeroPad3d: Any
from paddle.nn import clip as clip
common: Any
conv: Any
core: Any
from sampan.nn.layers.decoding import dynamic_decode as dynamic_decode
from paddle.nn import functional as functional
from paddle.nn import init as init
from paddle.nn import initializer as initializer
from paddle.nn import layer as layer
layers: Any
loss: Any
norm: Any
from paddle.nn import quant as quant
rnn: Any
from sampan.nn.utils import spectral_norm as spectral_norm
from paddle.nn import utils as utils
vision: Any

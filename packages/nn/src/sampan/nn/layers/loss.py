"""Loss layers. The functions that they call describe the arguments."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from sampan.core import Tensor
from sampan.core.arguments import require_choice
from sampan.nn import functional as F
from sampan.nn.functional.loss import likelihood
from sampan.nn.functional.loss.classification import DEFAULT_IGNORE_INDEX
from sampan.nn.functional.loss.reduction import KL_REDUCTIONS, REDUCTIONS
from sampan.nn.layer import Layer
from sampan.nn.layers.functional_layer import FunctionalLayer
from sampan.nn.parameters import ParamAttrLike

__all__ = [
    "AdaptiveLogSoftmaxWithLoss",
    "BCELoss",
    "BCEWithLogitsLoss",
    "CTCLoss",
    "CosineEmbeddingLoss",
    "CrossEntropyLoss",
    "GaussianNLLLoss",
    "HSigmoidLoss",
    "HingeEmbeddingLoss",
    "KLDivLoss",
    "L1Loss",
    "MSELoss",
    "MarginRankingLoss",
    "MultiLabelMarginLoss",
    "MultiLabelSoftMarginLoss",
    "MultiMarginLoss",
    "NLLLoss",
    "PoissonNLLLoss",
    "RNNTLoss",
    "SmoothL1Loss",
    "SoftMarginLoss",
    "TripletMarginLoss",
    "TripletMarginWithDistanceLoss",
]


class _Loss(Layer):
    _reductions: Sequence[str] = REDUCTIONS

    def __init__(self, reduction: str = "mean", name: str | None = None) -> None:
        super().__init__()
        require_choice(type(self).__name__, "reduction", reduction, self._reductions)
        self.reduction, self.name = reduction, name


class CrossEntropyLoss(_Loss):
    """Computes `functional.cross_entropy` of scores and labels.

    Args:
        weight: A weight for each class.
        ignore_index: A label that does not count.
        reduction: "mean", "sum", or "none" for the separate losses.
        soft_label, axis, use_softmax, label_smoothing: As in `functional.cross_entropy`.

    >>> round(paddle.nn.CrossEntropyLoss()(paddle.zeros([1, 2]), paddle.to_tensor([1])).item(), 3)
    0.693
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = DEFAULT_IGNORE_INDEX,
        reduction: str = "mean",
        soft_label: bool = False,
        axis: int = -1,
        use_softmax: bool = True,
        label_smoothing: float = 0.0,
        name: str | None = None,
    ) -> None:
        super().__init__(reduction, name)
        self.weight, self.ignore_index, self.soft_label = weight, ignore_index, soft_label
        self.axis, self.use_softmax, self.label_smoothing = axis, use_softmax, label_smoothing

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the loss of the scores ``input``."""
        return F.cross_entropy(
            input,
            label,
            self.weight,
            self.ignore_index,
            self.reduction,
            self.soft_label,
            self.axis,
            self.use_softmax,
            self.label_smoothing,
        )


class NLLLoss(_Loss):
    """Computes `functional.nll_loss`."""

    def __init__(
        self,
        weight: Tensor | None = None,
        ignore_index: int = DEFAULT_IGNORE_INDEX,
        reduction: str = "mean",
        name: str | None = None,
    ) -> None:
        super().__init__(reduction, name)
        self._weight, self._ignore_index = weight, ignore_index

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the loss of the log-probabilities ``input``."""
        return F.nll_loss(input, label, self._weight, self._ignore_index, self.reduction)


class MSELoss(_Loss):
    """Computes `functional.mse_loss`, the squared difference of an input and a label.

    Args:
        reduction: "mean", "sum", or "none" for the separate losses.

    >>> paddle.nn.MSELoss()(paddle.to_tensor([1.0, 3.0]), paddle.zeros([2])).item()
    5.0
    """

    def __init__(self, reduction: str = "mean") -> None:
        super().__init__(reduction)

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the squared error."""
        return F.mse_loss(input, label, self.reduction)


class L1Loss(_Loss):
    """Computes `functional.l1_loss`."""

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the absolute error."""
        return F.l1_loss(input, label, self.reduction)


class SmoothL1Loss(_Loss):
    """Computes `functional.smooth_l1_loss`."""

    def __init__(
        self,
        reduction: str = "mean",
        delta: float = 1.0,
        is_huber: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__(reduction, name)
        self.delta, self.is_huber = delta, is_huber

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return a loss that is quadratic in small errors and linear in large ones."""
        return F.smooth_l1_loss(input, label, self.reduction, self.delta, self.is_huber)


class BCELoss(_Loss):
    """Computes `functional.binary_cross_entropy`."""

    def __init__(
        self, weight: Tensor | None = None, reduction: str = "mean", name: str | None = None
    ) -> None:
        super().__init__(reduction, name)
        self.weight = weight

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the loss of the probabilities ``input``."""
        return F.binary_cross_entropy(input, label, self.weight, self.reduction)


class BCEWithLogitsLoss(_Loss):
    """Computes `functional.binary_cross_entropy_with_logits`.

    Args:
        weight: A factor on each element's loss, which broadcasts.
        reduction: "mean", "sum", or "none" for the separate losses.
        pos_weight: For each class, a factor on the loss of its positive labels.

    >>> round(paddle.nn.BCEWithLogitsLoss()(paddle.zeros([2]), paddle.ones([2])).item(), 3)
    0.693
    """

    def __init__(
        self,
        weight: Tensor | None = None,
        reduction: str = "mean",
        pos_weight: Tensor | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(reduction, name)
        self.weight, self.pos_weight = weight, pos_weight

    def forward(self, logit: Tensor, label: Tensor) -> Tensor:
        """Return the loss of the scores ``logit``."""
        return F.binary_cross_entropy_with_logits(
            logit, label, self.weight, self.reduction, self.pos_weight
        )


class KLDivLoss(_Loss):
    """Computes `functional.kl_div`."""

    _reductions = KL_REDUCTIONS

    def __init__(self, reduction: str = "mean", log_target: bool = False) -> None:
        super().__init__(reduction)
        self.log_target = log_target

    def forward(self, input: Tensor, label: Tensor) -> Tensor:
        """Return the divergence of the log-probabilities ``input`` from ``label``."""
        return F.kl_div(input, label, self.reduction, self.log_target)


class CosineEmbeddingLoss(FunctionalLayer, function=F.cosine_embedding_loss, inputs=3):
    """Computes `functional.cosine_embedding_loss`."""


class HingeEmbeddingLoss(FunctionalLayer, function=F.hinge_embedding_loss, inputs=2):
    """Computes `functional.hinge_embedding_loss`."""


class MarginRankingLoss(FunctionalLayer, function=F.margin_ranking_loss, inputs=3):
    """Computes `functional.margin_ranking_loss`."""


class SoftMarginLoss(FunctionalLayer, function=F.soft_margin_loss, inputs=2):
    """Computes `functional.soft_margin_loss`."""


class MultiMarginLoss(FunctionalLayer, function=F.multi_margin_loss, inputs=2):
    """Computes `functional.multi_margin_loss`."""


class MultiLabelMarginLoss(FunctionalLayer, function=F.multi_label_margin_loss, inputs=2):
    """Computes `functional.multi_label_margin_loss`."""


class MultiLabelSoftMarginLoss(FunctionalLayer, function=F.multi_label_soft_margin_loss, inputs=2):
    """Computes `functional.multi_label_soft_margin_loss`."""


class TripletMarginLoss(FunctionalLayer, function=F.triplet_margin_loss, inputs=3):
    """Computes `functional.triplet_margin_loss`."""


class TripletMarginWithDistanceLoss(
    FunctionalLayer, function=F.triplet_margin_with_distance_loss, inputs=3
):
    """Computes `functional.triplet_margin_with_distance_loss`."""


class GaussianNLLLoss(FunctionalLayer, function=F.gaussian_nll_loss, inputs=3):
    """Computes `functional.gaussian_nll_loss`."""


class PoissonNLLLoss(FunctionalLayer, function=F.poisson_nll_loss, inputs=2):
    """Computes `functional.poisson_nll_loss`."""


class CTCLoss(FunctionalLayer, function=F.ctc_loss, order=["blank", "reduction", "zero_infinity"]):
    """Computes `functional.ctc_loss`."""

    def forward(
        self,
        log_probs: Tensor,
        labels: Tensor,
        input_lengths: Tensor,
        label_lengths: Tensor,
        norm_by_times: bool = False,
    ) -> Tensor:
        """Return the loss."""
        return F.ctc_loss(
            log_probs,
            labels,
            input_lengths,
            label_lengths,
            norm_by_times=norm_by_times,
            **self._arguments(),
        )


class RNNTLoss(FunctionalLayer, function=F.rnnt_loss, inputs=4):
    """Computes `functional.rnnt_loss`."""


class HSigmoidLoss(Layer):
    """Computes `functional.hsigmoid_loss`. With ``is_custom``, calls give the paths."""

    def __init__(
        self,
        feature_size: int,
        num_classes: int,
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        is_custom: bool = False,
        is_sparse: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self._num_classes, nodes = num_classes, num_classes if is_custom else num_classes - 1
        if nodes < 1:
            raise ValueError(f"HSigmoidLoss: num_classes is {num_classes}, too few for a tree.")
        self.weight = self.create_parameter([nodes, feature_size], weight_attr)
        self.bias = self.create_parameter([nodes, 1], bias_attr, is_bias=True)

    def forward(
        self,
        input: Tensor,
        label: Tensor,
        path_table: Tensor | None = None,
        path_code: Tensor | None = None,
    ) -> Tensor:
        """Return each sample's loss."""
        return likelihood.hsigmoid_loss(
            input, label, self._num_classes, self.weight, self.bias, path_table, path_code
        )


class AdaptiveLogSoftmaxWithLoss(Layer):
    """Scores rare classes in clusters, each ``div_value`` times narrower than the last."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        weight_attr: ParamAttrLike = None,
        bias_attr: ParamAttrLike = None,
        div_value: float = 4.0,
        head_bias: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.in_features, self.n_classes, self.cutoffs = (
            in_features,
            n_classes,
            [*cutoffs, n_classes],
        )
        sizes = [end - start for start, end in itertools.pairwise([0, *self.cutoffs])]
        if min(sizes) < 1:
            raise ValueError(
                f"AdaptiveLogSoftmaxWithLoss: cutoffs is {list(cutoffs)}, but must ascend within "
                f"(0, {n_classes})."
            )
        head = sizes[0] + len(cutoffs)
        self.head_weight = self.create_parameter([in_features, head], weight_attr)
        self.head_bias = self.create_parameter(
            [head], bias_attr if head_bias else False, is_bias=True
        )
        self.tail_weights = []
        for at, size in enumerate(sizes[1:]):
            width = int(in_features // div_value ** (at + 1))
            pair = [
                self.create_parameter(s, weight_attr) for s in ([in_features, width], [width, size])
            ]
            self.tail_weights.append(
                [self.add_parameter(f"tail_{at}_{k}", p) for k, p in enumerate(pair)]
            )

    def forward(self, input: Tensor, label: Tensor) -> tuple[Tensor, Tensor]:
        """Return each label's log-probability, and the loss."""
        return likelihood.adaptive_log_softmax_with_loss(
            input, label, self.head_weight, self.tail_weights, self.cutoffs, self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """Return the log-probability of every class."""
        return likelihood.adaptive_log_probabilities(
            input, self.head_weight, self.tail_weights, self.head_bias
        )

    def predict(self, input: Tensor) -> Tensor:
        """Return the likeliest class."""
        return self.log_prob(input).argmax(-1)

"""Output layers for many classes, which arrange them in a tree."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from sampan.core import Tensor
from sampan.nn._layer import Layer
from sampan.nn._parameters import ParamAttrLike
from sampan.nn.functional import likelihoods

__all__ = ["AdaptiveLogSoftmaxWithLoss", "HSigmoidLoss"]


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
        return likelihoods.hsigmoid_loss(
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
        return likelihoods.adaptive_log_softmax_with_loss(
            input, label, self.head_weight, self.tail_weights, self.cutoffs, self.head_bias
        )

    def log_prob(self, input: Tensor) -> Tensor:
        """Return the log-probability of every class."""
        return likelihoods.adaptive_log_probabilities(
            input, self.head_weight, self.tail_weights, self.head_bias
        )

    def predict(self, input: Tensor) -> Tensor:
        """Return the likeliest class."""
        return self.log_prob(input).argmax(-1)

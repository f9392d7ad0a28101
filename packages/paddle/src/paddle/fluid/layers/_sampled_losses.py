"""Losses over many classes, which look at only a few for each sample."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from paddle.fluid._adapting import Helper, builds, layer, named, operator
from sampan.core import Tensor, ops, to_tensor
from sampan.core.arguments import require_choice, require_rank
from sampan.core.ops.assertions import checked
from sampan.core.ops.sizes import size_of
from sampan.nn import functional as F
from sampan.nn.parameters import ParamAttrLike

__all__ = ["hsigmoid", "nce", "sampled_softmax_with_cross_entropy"]


def _zipf(ids: Tensor, count: int) -> Tensor:
    """Return the probabilities of classes under the log-uniform distribution over ``count``."""
    return ops.log1p(1 / (ids.astype("float64") + 1)) / math.log(count + 1)


class NoiseSampler:
    """Draws the negative classes of `nce`, and computes its loss."""

    def __init__(
        self,
        classes: int,
        samples: int | None,
        sampler: str,
        custom_dist: Sequence[float] | None,
        seed: int,
    ) -> None:
        require_choice("nce", "sampler", sampler, ("uniform", "log_uniform", "custom_dist"))
        self._classes, self._samples = classes, 10 if samples is None else int(samples)
        self._kind, self._seed = sampler, seed
        if sampler == "custom_dist":
            self._chances = np.asarray(() if custom_dist is None else custom_dist, "float64")
            if self._chances.shape != (classes,) or self._chances.min() < 0:
                raise ValueError(
                    f"nce: custom_dist has shape {list(self._chances.shape)}, but must have a "
                    f"probability of at least 0 for each of {classes} classes."
                )

    def _draw(self, like: Tensor) -> Tensor:
        draws = ops.uniform([size_of(like, 0), self._samples], "float64", 0.0, 1.0, self._seed)
        if self._kind == "custom_dist":
            totals = self._chances.cumsum()
            return ops.searchsorted(to_tensor(totals / totals[-1]), draws, right=True)
        spread = draws * self._classes if self._kind == "uniform" else self._classes**draws - 1
        return spread.astype("int64")

    def _probability(self, ids: Tensor) -> Tensor:
        if self._kind == "custom_dist":
            return to_tensor(self._chances)[ids]
        if self._kind == "log_uniform":
            return _zipf(ids, self._classes - 1)
        return ops.full_like(ids, 1 / self._classes, "float64")

    def loss(
        self,
        input: Tensor,
        label: Tensor,
        parameters: tuple[Tensor, Tensor | None],
        sample_weight: Tensor | None,
        is_sparse: bool,
    ) -> Tensor:
        """Return a column with each row's loss of telling its labels from noise."""
        require_rank("nce", input, [2])
        truth = (label if label.ndim == 2 else label.unsqueeze(1)).astype("int64")
        weight, bias = parameters

        def part(ids: Tensor, is_true: bool) -> Tensor:
            logits = (F.embedding(ids, weight, sparse=is_sparse) * input.unsqueeze(1)).sum(2)
            logits = logits if bias is None else logits + F.embedding(ids, bias).squeeze(2)
            noise = (self._probability(ids) * self._samples).log().astype(input.dtype)
            odds = F.log_sigmoid(logits) - noise
            return F.softplus(-odds if is_true else odds).sum(1, keepdim=True)

        cost = (part(truth, True) + part(self._draw(input), False)) / (self._samples + 1)
        return cost if sample_weight is None else cost * sample_weight.detach().reshape([-1, 1])


@builds
def nce(
    input: Tensor,
    label: Tensor,
    num_total_classes: int,
    sample_weight: Tensor | None = None,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    num_neg_samples: int | None = None,
    name: str | None = None,
    sampler: str = "uniform",
    custom_dist: Sequence[float] | None = None,
    seed: int = 0,
    is_sparse: bool = False,
) -> Tensor:
    """Return the loss of noise-contrastive estimation (Gutmann and Hyvärinen, 2010)."""
    noise = NoiseSampler(num_total_classes, num_neg_samples, sampler, custom_dist, seed)
    helper = Helper("nce", name, input.dtype)
    weight = helper.required_weight([num_total_classes, *helper.sizes(input, 1)], param_attr)
    bias = helper.bias([num_total_classes, 1], bias_attr)
    with operator("nce"):
        return named(
            noise.loss(input, label, (weight, bias), sample_weight, is_sparse), helper.name
        )


@builds
def hsigmoid(
    input: Tensor,
    label: Tensor,
    num_classes: int,
    param_attr: ParamAttrLike = None,
    bias_attr: ParamAttrLike = None,
    name: str | None = None,
    path_table: Tensor | None = None,
    path_code: Tensor | None = None,
    is_custom: bool = False,
    is_sparse: bool = False,
) -> Tensor:
    """Return the loss along each label's path in a binary tree, which is complete or else given.

    A given tree has ``num_classes`` inner nodes. ``is_sparse`` is a hint.
    """
    if [path_table is not None, path_code is not None] != [is_custom] * 2:
        raise ValueError("hsigmoid: give path_table and path_code if is_custom, and only then.")
    if num_classes is None or num_classes < 2 - is_custom:
        raise ValueError(f"hsigmoid: num_classes is {num_classes}, which is too few for a tree.")
    helper, nodes = Helper("hierarchical_sigmoid", name, input.dtype), num_classes - (not is_custom)
    weight = helper.required_weight([nodes, *helper.sizes(input, 1)], param_attr)
    bias = helper.bias([nodes, 1], bias_attr)
    with operator("hierarchical_sigmoid"):
        loss = F.hsigmoid_loss(input, label, num_classes, weight, bias, path_table, path_code)
    return named(loss, helper.name)


def _distinct_samples(label: Tensor, classes: int, count: int, seed: int) -> tuple[Tensor, Tensor]:
    """Return the labels and ``count`` distinct classes, each with its chance of being drawn."""
    # Clocks that run at the classes' rates ring in the order of draws without replacement.
    rates = _zipf(ops.arange(classes), classes)
    clocks = -ops.log1p(-ops.uniform([classes], "float64", 0.0, 1.0, seed)) / rates
    times, drawn = ops.topk(clocks, count, largest=False)
    ids = ops.concat([label, drawn.unsqueeze(0).expand([size_of(label, 0), count])], 1)
    return ids, -ops.expm1(-_zipf(ids, classes) * times.max())


@layer("sample_logits")
def sampled_softmax_with_cross_entropy(
    logits: Tensor,
    label: Tensor,
    num_samples: int,
    num_true: int = 1,
    remove_accidental_hits: bool = True,
    use_customized_samples: bool = False,
    customized_samples: Tensor | None = None,
    customized_probabilities: Tensor | None = None,
    seed: int = 0,
) -> Tensor:
    """Return the cross-entropy among the labels and sampled classes (Jean and others, 2015)."""
    op = "sampled_softmax_with_cross_entropy"
    require_rank(op, logits, [2])
    truth = label.astype("int64").reshape([-1, num_true])
    if not use_customized_samples:
        if not 0 < num_samples <= logits.shape[1]:
            raise ValueError(f"{op}: cannot draw {num_samples} of {logits.shape[1]} classes.")
        ids, chances = _distinct_samples(truth, logits.shape[1], num_samples, seed)
    elif customized_samples is None or customized_probabilities is None:
        raise ValueError(f"{op}: give customized_samples and customized_probabilities.")
    else:
        ids, chances = customized_samples, customized_probabilities.detach()
    ids = checked(ids, ids >= 0, op + ": there is no class {}.")
    scores = ops.take_along_axis(logits, ids, 1) - chances.log().astype(logits.dtype)
    own, others = scores[:, :num_true], scores[:, num_true:]
    if remove_accidental_hits:
        is_hit = (ids[:, num_true:].unsqueeze(2) == ids[:, :num_true].unsqueeze(1)).any(2)
        others = ops.where(is_hit, -1e20, others)
    return -F.log_softmax(ops.concat([own, others], 1))[:, :num_true].mean(1, keepdim=True)

"""The losses of embeddings, margins, likelihoods and alignments, as layers."""

from sampan.core import Tensor
from sampan.nn import functional as F
from sampan.nn.layers._applying import Applying

__all__ = [
    "CTCLoss",
    "CosineEmbeddingLoss",
    "CosineSimilarity",
    "GaussianNLLLoss",
    "HingeEmbeddingLoss",
    "MarginRankingLoss",
    "MultiLabelMarginLoss",
    "MultiLabelSoftMarginLoss",
    "MultiMarginLoss",
    "PairwiseDistance",
    "PoissonNLLLoss",
    "RNNTLoss",
    "SoftMarginLoss",
    "TripletMarginLoss",
    "TripletMarginWithDistanceLoss",
]


class CosineSimilarity(Applying, function=F.cosine_similarity, inputs=2):
    """Computes `functional.cosine_similarity`."""


class PairwiseDistance(Applying, function=F.pairwise_distance, inputs=2):
    """Computes `functional.pairwise_distance`."""


class CosineEmbeddingLoss(Applying, function=F.cosine_embedding_loss, inputs=3):
    """Computes `functional.cosine_embedding_loss`."""


class HingeEmbeddingLoss(Applying, function=F.hinge_embedding_loss, inputs=2):
    """Computes `functional.hinge_embedding_loss`."""


class MarginRankingLoss(Applying, function=F.margin_ranking_loss, inputs=3):
    """Computes `functional.margin_ranking_loss`."""


class SoftMarginLoss(Applying, function=F.soft_margin_loss, inputs=2):
    """Computes `functional.soft_margin_loss`."""


class MultiMarginLoss(Applying, function=F.multi_margin_loss, inputs=2):
    """Computes `functional.multi_margin_loss`."""


class MultiLabelMarginLoss(Applying, function=F.multi_label_margin_loss, inputs=2):
    """Computes `functional.multi_label_margin_loss`."""


class MultiLabelSoftMarginLoss(Applying, function=F.multi_label_soft_margin_loss, inputs=2):
    """Computes `functional.multi_label_soft_margin_loss`."""


class TripletMarginLoss(Applying, function=F.triplet_margin_loss, inputs=3):
    """Computes `functional.triplet_margin_loss`."""


class TripletMarginWithDistanceLoss(
    Applying, function=F.triplet_margin_with_distance_loss, inputs=3
):
    """Computes `functional.triplet_margin_with_distance_loss`."""


class GaussianNLLLoss(Applying, function=F.gaussian_nll_loss, inputs=3):
    """Computes `functional.gaussian_nll_loss`."""


class PoissonNLLLoss(Applying, function=F.poisson_nll_loss, inputs=2):
    """Computes `functional.poisson_nll_loss`."""


class CTCLoss(Applying, function=F.ctc_loss, order=["blank", "reduction", "zero_infinity"]):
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
            **self._chosen(),
        )


class RNNTLoss(Applying, function=F.rnnt_loss, inputs=4):
    """Computes `functional.rnnt_loss`."""

"""The built-in KL divergences, which importing this module registers."""

from __future__ import annotations

from typing import Any

from sampan.core import Tensor, linalg, ops
from sampan.core.ops.assertions import checked
from sampan.distribution.base import Distribution, kl_divergence, register_kl
from sampan.distribution.continuous import (
    Cauchy,
    ContinuousBernoulli,
    Laplace,
    LogNormal,
    Normal,
    Uniform,
)
from sampan.distribution.discrete import Bernoulli, Binomial, Categorical, Geometric, Poisson
from sampan.distribution.gamma import Beta, Dirichlet, Gamma
from sampan.distribution.multivariate import MultivariateNormal
from sampan.distribution.utils import xlogy


@register_kl(Bernoulli, Bernoulli)
@register_kl(Geometric, Geometric)
@register_kl(ContinuousBernoulli, ContinuousBernoulli)
def _(p: Distribution, q: Distribution) -> Tensor:
    # These log-probabilities are linear in the value.
    return p.log_prob(p.mean) - q.log_prob(p.mean)


@register_kl(Beta, Beta)
@register_kl(LogNormal, LogNormal)
def _(p: Any, q: Any) -> Tensor:
    return kl_divergence(p._base, q._base)


@register_kl(Normal, Normal)
def _(p: Normal, q: Normal) -> Tensor:
    ratio = (p.scale / q.scale).square()
    return (ratio + ((p.loc - q.loc) / q.scale).square() - 1 - ratio.log()) / 2


@register_kl(Uniform, Uniform)
def _(p: Uniform, q: Uniform) -> Tensor:
    return ops.where((q.low <= p.low) & (p.high <= q.high), (q.scale / p.scale).log(), float("inf"))


@register_kl(Laplace, Laplace)
def _(p: Laplace, q: Laplace) -> Tensor:
    gap = (p.loc - q.loc).abs()
    return (q.scale / p.scale).log() + (p.scale * (-gap / p.scale).exp() + gap) / q.scale - 1


@register_kl(Cauchy, Cauchy)
def _(p: Cauchy, q: Cauchy) -> Tensor:
    return (
        ((p.scale + q.scale).square() + (p.loc - q.loc).square()) / (4 * p.scale * q.scale)
    ).log()


@register_kl(Gamma, Gamma)
def _(p: Gamma, q: Gamma) -> Tensor:
    a, b = p.concentration, q.concentration
    rates = b * (p.rate / q.rate).log() + a * (q.rate / p.rate - 1)
    return (a - b) * a.digamma() - a.lgamma() + b.lgamma() + rates


@register_kl(Dirichlet, Dirichlet)
def _(p: Dirichlet, q: Dirichlet) -> Tensor:
    return (
        q._log_beta()
        - p._log_beta()
        + ((p.concentration - q.concentration) * p._mean_log()).sum(-1)
    )


@register_kl(Binomial, Binomial)
def _(p: Binomial, q: Binomial) -> Tensor:
    count = checked(
        *ops.broadcast_tensors([p.total_count, p.total_count == q.total_count]),
        "kl_divergence: only one has {} trials.",
    )
    return count * kl_divergence(Bernoulli(p.probs), Bernoulli(q.probs))


@register_kl(Poisson, Poisson)
def _(p: Poisson, q: Poisson) -> Tensor:
    return xlogy(p.rate, p.rate / q.rate) - p.rate + q.rate


@register_kl(Categorical, Categorical)
def _(p: Categorical, q: Categorical) -> Tensor:
    return (
        p._log_probs.exp() * ops.where(p._log_probs.isinf(), 0, p._log_probs - q._log_probs)
    ).sum(-1, keepdim=True)


@register_kl(MultivariateNormal, MultivariateNormal)
def _(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    spread = linalg.triangular_solve(q.scale_tril, p.scale_tril, False).square().sum([-2, -1])
    return spread / 2 - q.log_prob(p.loc) - p.entropy()

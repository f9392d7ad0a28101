import numpy as np
from sampling import Given, Sample, Values
from scipy.special import softmax

from sampan.nn import functional as F


def attention(query, key, value, attn_mask=0.0, is_causal=False, scale=None):
    shared = np.arange(query.shape[-2]) // (query.shape[-2] // key.shape[-2])
    scores = np.einsum("...qhd,...khd->...hqk", query, key[..., shared, :])
    scores *= scale or query.shape[-1] ** -0.5
    if np.asarray(attn_mask).dtype == bool:
        attn_mask = np.where(attn_mask, 0, -np.inf)
    if is_causal:
        attn_mask = attn_mask + np.where(np.tri(*scores.shape[-2:]), 0, -np.inf)
    return np.einsum(
        "...hqk,...khd->...qhd", softmax(scores + attn_mask, -1), value[..., shared, :]
    )


def row(*masks, batch=(2,), heads=2, **options):
    args = [Values(*batch, 3, heads, 5), Values(*batch, 4, 2, 5), Values(*batch, 4, 2, 3), *masks]
    return Sample(F.scaled_dot_product_attention, args, attention, options, slack=2)


VISIBLE = Given([True, False, True, True], dtype="bool")

SAMPLES = [
    row(),
    row(batch=(), scale=0.7),
    row(batch=(0,)),
    row(heads=6),
    row(is_causal=True),
    row(Values(2, 1, 3, 4)),
    row(VISIBLE),
    row(VISIBLE, is_causal=True),
]

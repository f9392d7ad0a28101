import numpy as np

from sampan import nn
from sampan.core import ops, to_tensor

# From each of three tokens, the probability of the next. 0 starts a sequence, and 2 ends it.
NEXT = np.log([[0.05, 0.55, 0.4], [0.3, 0.3, 0.4], [0.3, 0.3, 0.4]], dtype="float32")


def test_beam_search_finds_what_a_greedy_choice_misses():
    decoder = nn.BeamSearchDecoder(lambda ids, state: (to_tensor(NEXT)[ids], state), 0, 2, 2)
    ids, states, lengths = nn.dynamic_decode(decoder, ops.zeros([1, 1]), 5, return_length=True)
    assert ids[0].t().tolist() == [[2, 2], [1, 2]]
    assert lengths.tolist() == [[1, 2]]
    np.testing.assert_allclose(states.log_probs.exp(), [[0.4, 0.55 * 0.4]], 1e-5)

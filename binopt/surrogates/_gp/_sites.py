"""The site features, which all terms share: each site's point, times the site's weight."""

import numpy as np

from binopt.surrogates._gp import _priors
from binopt.surrogates._gp._encodings import Encoding
from binopt.surrogates._gp._parameters import Array, Backward, Parameters, root_softmax


class Sites:
    """Features of about unit length, with automatic relevance determination (a weight a site).

    Sites that copy the same one of `sources` share their weight.
    """

    def __init__(self, encodings: list[Encoding], sources: Array, parameters: Parameters) -> None:
        self._encodings = encodings
        counts = [encoding.n_sites for encoding in encodings]
        ends = np.cumsum(counts).tolist()
        self._places = [slice(end - count, end) for end, count in zip(ends, counts, strict=True)]
        self._block_of = np.repeat(np.arange(len(counts)), counts)
        free, self._free_of = np.unique(sources, return_inverse=True)
        self._own = parameters.vector("log_site_weights", _priors.LOG_SITE_WEIGHT, len(free))
        names = [f"block{index}.log_weight" for index in range(len(counts))]
        self._shared = np.array([parameters.scalar(n, _priors.LOG_BLOCK_WEIGHT) for n in names])

    def features(self, values: list[Array], theta: Array) -> tuple[Array, Backward]:
        """Return (designs, features)."""
        logits = theta[self._own][self._free_of] + theta[self._shared][self._block_of]
        roots, to_logits = root_softmax(logits)
        scales = [roots[place, None, None] for place in self._places]
        parts = [e.points(v, theta) for e, v in zip(self._encodings, values, strict=True)]
        scaled = [points * scale for (points, _), scale in zip(parts, scales, strict=True)]
        flat = [part.swapaxes(0, 1).reshape(part.shape[1], -1) for part in scaled]

        def backward(d_features: Array, d_theta: Array) -> None:
            d_flat = np.split(d_features, np.cumsum([part.shape[1] for part in flat])[:-1], axis=1)
            d_logs = []
            for d_part, part, scale, (_, back) in zip(d_flat, scaled, scales, parts, strict=True):
                d_part = d_part.reshape(len(d_part), len(part), -1).swapaxes(0, 1)
                d_logs.append(np.einsum("snd,snd->s", d_part, part))
                back(d_part * scale, d_theta)
            d_logits = to_logits(np.concatenate(d_logs))
            d_theta[self._own] += np.bincount(self._free_of, d_logits)
            d_theta[self._shared] += np.bincount(self._block_of, d_logits)

        return flat[0] if len(flat) == 1 else np.hstack(flat), backward

"""The plain dense surrogate."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from sklearn.utils import Tags
from torch import Tensor, nn
from torch.nn.functional import hardswish

from binopt.space import Rows, Seed
from binopt.surrogates._layers import Dense, Rescale
from binopt.surrogates._torch import TorchRegressor, check_fraction


class MLPRegressor(TorchRegressor):
    """An ensemble of fully connected networks, for designs whose order of sites means nothing.

    With a column of `y` for each of many outputs, one network learns them all.

    Parameters
    ----------
    hidden_sizes : sequence of int, default=(64, 64)
        Units in each hidden layer.
    dropout : float, default=0.0
        The share of hidden units dropped in training.
    n_members, learning_rate, weight_decay, batch_size, validation_fraction, max_epochs, \
patience, warm_start, update_steps, noisy, device, random_state
        As in `TorchRegressor`, whose attributes this class has too.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(200, 8))
    >>> y = X[:, 0] ^ X[:, 5]
    >>> model = MLPRegressor(max_epochs=20, random_state=0).fit(X[:150], y[:150])
    >>> model.score(X[150:], y[150:]) > 0.9
    True
    """

    def __init__(
        self,
        hidden_sizes: Sequence[int] = (64, 64),
        *,
        dropout: float = 0.0,
        n_members: int = 4,
        learning_rate: float = 0.005,
        weight_decay: float = 0.1,
        batch_size: int = 32,
        validation_fraction: float = 0.2,
        max_epochs: int | Literal["auto"] = "auto",
        patience: int = 30,
        warm_start: bool | Literal["auto"] = "auto",
        update_steps: int = 8,
        noisy: bool | Literal["auto"] = "auto",
        device: str = "cpu",
        random_state: Seed = None,
    ) -> None:
        super().__init__(
            n_members=n_members,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            batch_size=batch_size,
            validation_fraction=validation_fraction,
            max_epochs=max_epochs,
            patience=patience,
            warm_start=warm_start,
            update_steps=update_steps,
            noisy=noisy,
            device=device,
            random_state=random_state,
        )
        self.hidden_sizes = hidden_sizes
        self.dropout = dropout

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _build(self, X: Rows, n_outputs: int) -> nn.Module:
        return _FullyConnected(X, n_outputs, self)

    def _network_layout(self) -> tuple[Any, ...]:
        return *super()._network_layout(), tuple(self.hidden_sizes), self.dropout

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_fraction(self.dropout, "dropout")
        sizes = np.asarray(self.hidden_sizes)
        if sizes.ndim != 1 or (sizes < 1).any():
            raise ValueError(f"hidden_sizes must list positive sizes: {self.hidden_sizes!r}")


class _FullyConnected(nn.Module):
    def __init__(self, X: Rows, n_outputs: int, settings: MLPRegressor) -> None:
        super().__init__()
        sizes = [X.shape[1], *settings.hidden_sizes]
        self.rescale = Rescale(X)
        self.hidden = nn.ModuleList(Dense(settings.n_members, *pair) for pair in pairwise(sizes))
        self.dropout = nn.Dropout(settings.dropout)
        self.output = Dense(settings.n_members, sizes[-1], n_outputs)

    def forward(self, rows: Tensor) -> Tensor:
        signal = self.rescale(rows).transpose(0, 1)
        for layer in self.hidden:
            signal = self.dropout(hardswish(layer(signal)))
        return self.output(signal).transpose(0, 1).squeeze(2)

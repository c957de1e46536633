"""How an ensemble of networks is trained: to convergence, or a little for each new row."""

import copy
import math
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

MIN_EPOCH_STEPS = 16  # so that patience still means something on a few dozen rows
PROGRESS = 0.02  # the share by which the validation loss must fall to renew patience
NEGLIGIBLE_LOSS = 1e-4  # of the variance of the targets
AVERAGING = 0.05  # the weight of each step in the running average of the weights
RECENT_SHARE = 1 / 8  # of each batch in an update
RECENT_SPAN = 10  # how many rows back "recent" reaches, on average
SMALL_SHIFT = 0.25  # of the standardised targets, as a mean square: an update can follow this much
RESCALING_STEPS = 64  # more in an update whose old targets were only moved or stretched
VALIDATION_CHUNK = 2**15  # inputs a forward pass, which bounds the memory


class Trainer:
    """Trains `ensemble` with AdamW, and keeps a running average of its weights to predict with.

    This Polyak average removes the noise of small batches. A decaying learning rate would too,
    but warm-started training has no last step. Targets are standardised.
    """

    def __init__(self, ensemble: nn.Module, n_members: int) -> None:
        self.ensemble = ensemble
        self.averaged = copy.deepcopy(ensemble).requires_grad_(False).eval()
        self.n_members = n_members
        self.optimizer = _optimizer(ensemble)
        self.batch_size, self.max_steps = 1, math.inf
        self.losses: list[float] = []
        self.validation_losses: list[float] = []
        self.n_rows_in_full = 0  # at the last full training
        self._X, self._y = torch.empty(0), torch.empty(0)  # what was last learnt from

    def configure(
        self, learning_rate: float, weight_decay: float, batch_size: int, max_steps: float
    ) -> None:
        """Set the steps of the next training or update, and how many it may take."""
        self.optimizer.param_groups[0].update(lr=learning_rate, weight_decay=weight_decay)
        self.batch_size, self.max_steps = batch_size, max_steps

    def to(self, device: torch.device) -> Self:
        self.ensemble.to(device)
        self.averaged.to(device)
        # Moving may replace the weights, so the optimizer is made anew. Its state follows them.
        state, self.optimizer = self.optimizer.state_dict(), _optimizer(self.ensemble)
        self.optimizer.load_state_dict(state)
        self._X, self._y = self._X.to(device), self._y.to(device)
        return self

    def train(
        self,
        X: Tensor,
        y: Tensor,
        rng: np.random.Generator,
        validation_fraction: float,
        max_epochs: int,
        patience: int,
    ) -> None:
        """Train until the validation loss stops falling, and keep the best epoch's weights.

        Each member holds out other rows, so the ensemble as a whole learns from all of them.
        """
        order = rng.permutation(len(X))
        n_held = min(math.ceil(validation_fraction * len(X)), len(X) - 1)
        folds = np.column_stack([np.roll(order, -k * n_held) for k in range(self.n_members)])
        held, used = folds[:n_held], folds[n_held:]
        n_steps = max(MIN_EPOCH_STEPS, math.ceil(len(used) / self.batch_size))

        best_loss, best_weights = math.inf, None
        to_beat, last_progress = math.inf, 0
        for epoch in range(math.ceil(min(max_epochs, self.max_steps / n_steps))):
            shuffled = rng.permuted(used, axis=0)
            self._descend(X, y, np.resize(shuffled, (n_steps, self.batch_size, self.n_members)))
            if not n_held:
                continue
            loss = self._validate(X, y, held)
            if loss < best_loss:
                best_loss, best_weights = loss, copy.deepcopy(self.averaged.state_dict())
            if loss < to_beat:
                to_beat, last_progress = loss * (1 - PROGRESS) - NEGLIGIBLE_LOSS, epoch
            elif epoch - last_progress >= patience:
                break
        if best_weights is not None:
            self.averaged.load_state_dict(best_weights)
            self.ensemble.load_state_dict(best_weights)
        self._X, self._y, self.n_rows_in_full = X, y, len(X)

    def can_update(self, X: Tensor, y: Tensor) -> bool:
        """Tell whether the data are the last and at most as many more, with similar targets.

        One extreme value moves and stretches all the standardised others, which is no real change.
        """
        n_old = len(self._X)
        if not (n_old < len(X) <= 2 * n_old and torch.equal(X[:n_old], self._X)):
            return False
        old = y[:n_old]
        return self._is_near(old) or self._is_near((old - old.mean()) / old.std(correction=0))

    def update(self, X: Tensor, y: Tensor, rng: np.random.Generator, steps_a_row: int) -> None:
        """Take a few steps for each row that is new since the last data.

        Most of each batch is drawn from all rows, so that nothing is forgotten. The rest is
        recent, so that a new row counts at once however many came before it.
        """
        n_old, n_new = len(self._X), len(X) - len(self._X)
        n_steps = steps_a_row * n_new + (0 if self._is_near(y[:n_old]) else RESCALING_STEPS)
        n_steps = int(min(n_steps, self.max_steps))
        newest = np.arange(n_old, len(X))
        self._validate(X, y, np.repeat(newest[:, None], self.n_members, axis=1))
        batches = rng.integers(len(X), size=(n_steps, self.batch_size, self.n_members))
        recent = batches[:, : round(RECENT_SHARE * self.batch_size)]
        recent[:] = -rng.geometric(1 / (RECENT_SPAN + n_new), recent.shape) % len(X)
        batches[::2, 0] = np.resize(newest, len(batches[::2]))[:, None]
        self._descend(X, y, batches)
        self._X, self._y = X, y

    def _is_near(self, targets: Tensor) -> bool:
        return (targets - self._y).square().mean().item() < SMALL_SHIFT

    def _descend(self, X: Tensor, y: Tensor, batches: NDArray[np.int64]) -> None:
        """Take a step for each of `batches`: row numbers of shape (steps, batch, members)."""
        pairs = list(zip(self.averaged.parameters(), self.ensemble.parameters(), strict=True))
        total = X.new_zeros(())
        for batch in torch.tensor(batches, device=X.device):
            loss = nn.functional.mse_loss(self.ensemble(X[batch]), y[batch])
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
            total += loss.detach()
            for average, weight in pairs:
                average.lerp_(weight.detach(), AVERAGING)
        for kept, buffer in zip(self.averaged.buffers(), self.ensemble.buffers(), strict=True):
            kept.copy_(buffer)
        self.losses.append(total.item() / len(batches))
        if not math.isfinite(self.losses[-1]):
            raise FloatingPointError("Training diverged; lower learning_rate or scale X.")

    def _validate(self, X: Tensor, y: Tensor, held: NDArray[np.int64]) -> float:
        """Record each member's error on its own column of `held` row numbers."""
        chunk_size = max(1, min(8 * self.batch_size, VALIDATION_CHUNK // X.shape[1]))
        batches = torch.tensor(held, device=X.device).split(chunk_size)
        errors = torch.cat([self.averaged(X[batch]) - y[batch] for batch in batches])
        self.validation_losses.append(errors.square().mean().item())
        return self.validation_losses[-1]


def _optimizer(ensemble: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(ensemble.parameters(), fused=True)

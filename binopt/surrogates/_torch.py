"""A scikit-learn regressor around an ensemble of torch networks."""

import copy
import inspect
import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Literal, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_scalar, get_tags
from sklearn.utils.validation import check_is_fitted, validate_data
from torch import Tensor, nn

from binopt.space import Rows, Seed, Values
from binopt.surrogates._layers import SideBySide
from binopt.surrogates._protocols import SurrogateMixin
from binopt.surrogates._rows import checked_rows, is_set
from binopt.surrogates._runtime import gpu_lock, one_thread, seeded, usable_device
from binopt.surrogates._training import Trainer

_CPU_CHUNK, _GPU_CHUNK = 2**13, 2**18  # inputs a forward pass; the first stays in the cache
_BATCH_MULTIPLE, _CHUNK_MULTIPLE = 16, 32  # rows
_AUTO_EPOCHS = 500
_AUTO_PRODUCTS, _AUTO_STEPS = 2e11, (200, 8000)  # in the forward passes of one warm-started fit
_REGROWTH = 1.2  # with noise, training starts from nothing once the data have grown by this factor


class TorchRegressor(SurrogateMixin, RegressorMixin, BaseEstimator):
    """A regressor made of a few copies of any torch module, trained side by side.

    Targets are standardised inside. The prediction is the members' mean, and their spread is
    its uncertainty.

    Parameters
    ----------
    module_factory : callable, optional
        ``module_factory(n_columns)`` returns a new module that maps a float32 tensor of rows to
        one value a row. The default is a linear model.
    n_members : int, default=4
        The size of the ensemble. One member is cheaper, but gives no uncertainty.
    learning_rate : float, default=0.005
        The step of AdamW.
    weight_decay : float, default=0.1
        AdamW's decay. It also keeps a warm-started network able to learn.
    batch_size : int, default=32
        Rows a step, for each member.
    validation_fraction : float, default=0.2
        The share of rows that each member holds out to stop early. With 0, training runs for
        `max_epochs`.
    max_epochs : int or "auto", default="auto"
        The most passes over the data. A pass is at least 16 steps. "auto" is 500. With a warm
        start, whose later fits go on learning, it also ends any one fit after 8,000 steps, or
        for a large network after as few as 200.
    patience : int, default=30
        Training stops when the validation loss has not fallen by 2% in this many epochs, and
        returns to the weights of its lowest point.
    warm_start : bool or "auto", default="auto"
        If True, `fit` goes on from the present weights. If its data is then the last fit's plus
        a few rows, it takes only `update_steps` steps for each of them. "auto" is True inside
        an optimizer, and False elsewhere.
    update_steps : int, default=8
        Steps for each new row in a warm start.
    noisy : bool or "auto", default="auto"
        If True, a warm start trains from nothing whenever the data have grown by a fifth, since
        updates do not stop early and would in time learn the noise. "auto" is the optimizer's
        ``noisy``, and otherwise False.
    device : str, default="cpu"
        Where torch computes, such as "cuda" or "cuda:1". A fitted regressor follows a change of
        it, and its pickle loads on a machine without that device.
    random_state : int or numpy.random.Generator, optional
        Makes training repeatable. Global generators are left as they were.

    Attributes
    ----------
    module_ : torch.nn.Module
        The trained ensemble, from (rows, 1, columns) to (rows, members), in standardised units.
    loss_curve_, validation_loss_curve_ : list of float
        The members' mean squared error in standardised units, for each epoch and each warm
        update. An update is validated on its new rows, before it trains on them.

    Examples
    --------
    >>> from torch import nn
    >>> def network(n_columns):
    ...     return nn.Sequential(nn.Linear(n_columns, 8), nn.Tanh(), nn.Linear(8, 1))
    >>> X = np.random.default_rng(0).integers(2, size=(100, 6))
    >>> model = TorchRegressor(network, n_members=1, max_epochs=20, random_state=0)
    >>> model.fit(X, X.sum(axis=1)).score(X, X.sum(axis=1)) > 0.9
    True
    """

    wants_log_targets = True

    def __init__(
        self,
        module_factory: Callable[[int], nn.Module] | None = None,
        *,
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
        self.module_factory = module_factory
        self.n_members = n_members
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.batch_size = batch_size
        self.validation_fraction = validation_fraction
        self.max_epochs = max_epochs
        self.patience = patience
        self.warm_start = warm_start
        self.update_steps = update_steps
        self.noisy = noisy
        self.device = device
        self.random_state = random_state

    @property
    def gives_std(self) -> bool:
        """Whether `predict` accepts ``return_std=True``."""
        return self.n_members > 1

    @property
    def module_(self) -> nn.Module:
        """The trained ensemble."""
        return self._trainer.averaged

    @property
    def loss_curve_(self) -> list[float]:
        """The training loss of each epoch and each warm update."""
        return self._trainer.losses

    @property
    def validation_loss_curve_(self) -> list[float]:
        """The validation loss of each epoch and each warm update."""
        return self._trainer.validation_losses

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on the rows `X` and their values `y`, and return the regressor."""
        self._check_parameters()
        warm = is_set(self.warm_start) and getattr(self, "_layout", None) == self._network_layout()
        many = get_tags(self).target_tags.multi_output
        rows, values = validate_data(
            self, X, y, dtype=float, y_numeric=True, multi_output=many, reset=not warm
        )
        values = np.asarray(values, dtype=float)
        values = values[:, 0] if values.shape[1:] == (1,) else values
        offset, scale = values.mean(axis=0), values.std(axis=0)
        warm = warm and self._offset.shape == offset.shape
        inputs = self._tensor(rows)
        targets = self._tensor((values - offset) / np.where(scale > 0, scale, 1))
        if warm:
            self._follow_device()
        if warm and is_set(self.noisy):
            is_young = len(rows) < _REGROWTH * self._trainer.n_rows_in_full
            warm = is_young and self._trainer.can_update(inputs, targets)
        rng = self._rng if warm else np.random.default_rng(self.random_state)

        with one_thread(), seeded(rng, inputs.device), torch.enable_grad():
            if warm:
                trainer = self._trainer
            else:
                ensemble = self._build(rows, offset.size).to(self.device, torch.float32)
                trainer = Trainer(ensemble, self.n_members)
            self._train(trainer, inputs, targets, rng)

        self._trainer: Trainer = trainer
        self._rng: np.random.Generator = rng
        self._offset: NDArray[np.float64] = offset
        self._scale: NDArray[np.float64] = scale
        self._layout, self._placed_on = self._network_layout(), self.device
        return self

    def predict(self, X: ArrayLike, return_std: bool = False) -> Values | tuple[Values, Values]:
        """Return the value of each row, and with `return_std` the members' spread too."""
        if return_std and not self.gives_std:
            raise ValueError("An uncertainty needs n_members of 2 or more.")
        outputs = self._map(lambda rows: self.module_(rows), X) * self._scale
        mean = outputs.mean(axis=1) + self._offset
        return (mean, outputs.std(axis=1, ddof=1)) if return_std else mean

    def predict_gradient(self, X: ArrayLike, weights: ArrayLike = 1.0) -> Rows:
        """Return the gradient of the prediction at each row, which need not be bits.

        With many outputs, it is the gradient of their sum, with these `weights`.
        """
        check_is_fitted(self, "module_")
        factors = np.atleast_1d(self._scale * np.asarray(weights))
        unit = np.abs(factors).max() or 1.0  # keeps the factors within single precision

        def gradient(rows: Tensor) -> Tensor:
            with torch.enable_grad():
                outputs = self.module_(rows.requires_grad_()).mean(dim=1)
                total = (outputs * self._tensor(factors / unit)).sum()
            return torch.autograd.grad(total, rows)[0][:, 0]

        return self._map(gradient, X) * unit

    def auto_in_loop(self, noisy: bool) -> dict[str, Any]:
        """Return what the "auto" parameters mean inside an optimizer."""
        return {"warm_start": True, "noisy": noisy}

    def check(self, n_columns: int | None = None) -> None:
        """Raise if `fit` would. An optimizer calls this before the first simulation."""
        self._check_parameters()
        if n_columns is not None:
            with seeded(np.random.default_rng(0), usable_device(self.device)):
                self._build(np.zeros((2, n_columns)), 1)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if state.get("_placed_on", "cpu") == "cpu":
            return state
        trainer = copy.deepcopy(self._trainer).to(torch.device("cpu"))
        return state | {"_trainer": trainer, "_placed_on": "cpu"}

    def _follow_device(self) -> None:
        """Move the trained networks to `device`, after unpickling or `set_params`."""
        if self._placed_on != self.device:
            # On a copy, since other threads may be predicting.
            self._trainer = copy.deepcopy(self._trainer).to(usable_device(self.device))
            self._placed_on = self.device

    def _train(self, trainer: Trainer, X: Tensor, y: Tensor, rng: np.random.Generator) -> None:
        """Update the network if the data allow it, and otherwise train it in full."""
        max_steps = math.inf
        if self.max_epochs == "auto" and is_set(self.warm_start):
            step_cost = self.batch_size * self._n_products(trainer.ensemble)
            max_steps = int(np.clip(_AUTO_PRODUCTS / step_cost, *_AUTO_STEPS))
        trainer.configure(self.learning_rate, self.weight_decay, self.batch_size, max_steps)
        if trainer.can_update(X, y):
            trainer.update(X, y, rng, self.update_steps)
        else:
            max_epochs = _AUTO_EPOCHS if self.max_epochs == "auto" else self.max_epochs
            trainer.train(X, y, rng, self.validation_fraction, max_epochs, self.patience)

    def _n_products(self, ensemble: nn.Module) -> int:
        """Estimate the multiplications that `ensemble` makes for one row."""
        return sum(weights.numel() for weights in ensemble.parameters())

    def _build(self, X: Rows, n_outputs: int) -> nn.Module:
        """Return an untrained ensemble for rows like `X`."""
        factory = self.module_factory or (lambda n_columns: nn.Linear(n_columns, 1))
        members = [factory(X.shape[1]) for _ in range(self.n_members + 1)]
        if {*members.pop().parameters()} & {*members[0].parameters()}:
            raise ValueError("module_factory must make a new module at each call, sharing nothing.")
        ensemble = SideBySide(members).to(self.device, torch.float32)
        ensemble.eval()(self._tensor(X[:2, None]))  # checks the output, and sizes lazy layers
        return ensemble.train()

    def _network_layout(self) -> tuple[Any, ...]:
        """Return the parameters that a warm start cannot change."""
        return self.module_factory, self.n_members

    def _check_parameters(self) -> None:
        for name in ("n_members", "batch_size", "patience", "update_steps"):
            check_scalar(getattr(self, name), name, Integral, min_val=1)
        if self.max_epochs != "auto":
            check_scalar(self.max_epochs, "max_epochs", Integral, min_val=1)
        check_scalar(
            self.learning_rate, "learning_rate", Real, min_val=0, include_boundaries="neither"
        )
        check_scalar(self.weight_decay, "weight_decay", Real, min_val=0)
        check_fraction(self.validation_fraction, "validation_fraction")
        if self.module_factory is not None:
            _check_factory(self.module_factory)
        usable_device(self.device)
        for name in ("warm_start", "noisy"):
            if (value := getattr(self, name)) not in (True, False, "auto"):
                raise ValueError(f'{name} is True, False or "auto", not {value!r}.')

    def _map(self, function: Callable[[Tensor], Tensor], X: ArrayLike) -> NDArray[np.float64]:
        """Apply `function` to checked rows, in chunks of bounded size."""
        rows = checked_rows(self, X, "module_")
        self._follow_device()
        device = torch.device(self.device)
        numbers = _CPU_CHUNK if device.type == "cpu" else _GPU_CHUNK
        chunk_size = _CHUNK_MULTIPLE * max(1, numbers // rows.shape[-1] // _CHUNK_MULTIPLE)
        outputs = []
        with one_thread(), gpu_lock(device):
            for start in range(0, len(rows), chunk_size):
                chunk = self._tensor(rows[start : start + chunk_size, None])
                # Torch prepares, and rounds differently in, a kernel for each size of batch.
                padded = nn.functional.pad(chunk, (0, 0, 0, 0, 0, -len(chunk) % _BATCH_MULTIPLE))
                outputs.append(function(padded)[: len(chunk)].cpu().numpy().astype(float))
        return np.concatenate(outputs)

    def _tensor(self, array: NDArray[np.float64]) -> Tensor:
        return torch.from_numpy(array.astype(np.float32, order="C")).to(self.device)


def check_fraction(value: float, name: str) -> None:
    """Raise unless 0 ≤ `value` < 1."""
    check_scalar(value, name, Real, min_val=0, max_val=1, include_boundaries="left")


def _check_factory(factory: Callable[[int], nn.Module]) -> None:
    if isinstance(factory, nn.Module):
        raise TypeError(
            "module_factory is a module, but must make a new module at each call: pass a class "
            "or a function that takes the number of columns."
        )
    try:
        inspect.signature(factory).bind(1)
    except TypeError as error:
        raise TypeError(
            "module_factory must take one argument, n_columns, the length of a row, as in "
            f"lambda n_columns: Net(n_columns); {error}."
        ) from None

"""The convolutional surrogate."""

import math
from collections.abc import Sequence
from itertools import compress
from numbers import Integral
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, check_scalar
from torch import Tensor, nn
from torch.nn.functional import hardswish

from binopt.space import Categorical, Rows, Seed, Space, SpaceLike, as_space
from binopt.surrogates._layers import GAIN, CategoryEmbedding, Dense, Rescale
from binopt.surrogates._torch import TorchRegressor, check_fraction

POOLING_GAIN = 3.0  # a mean over many sites varies little from one design to the next


class CNNRegressor(TorchRegressor):
    """An ensemble of networks of a few convolutions and two fully connected layers.

    The first fully connected layer adds two parts: weights shared along the design, and weights
    for each place, which start at zero and learn slowly. So a pattern learnt in one place is
    known in all, unless the data shows that the place matters. With a column of `y` for each of
    many outputs, one network learns them all.

    Parameters
    ----------
    space : int, block, list or dict of blocks, or Space, optional
        What the rows code. The network convolves over the first three axes of the largest block,
        and learns an embedding of categories. Blocks that share those axes, such as a material and
        a thickness for each layer, are channels of one grid; any other goes straight to the fully
        connected layers. Without a space, the columns are one line. An optimizer sets it.
    kernel_sizes : sequence of int, default=(5, 5, 3, 3)
        The odd width of each convolution, cut down along an axis shorter than that.
    n_channels : int, default=16
        Feature maps in each convolution.
    n_hidden : int, default=32
        Units between the two fully connected layers.
    dropout : float, default=0.0
        The share of the last convolution's outputs dropped in training.
    periodic : bool, default=False
        Set it if the design repeats, as a grating does, and a cyclic shift leaves its value the
        same. That then holds for the network, along each axis over half as long as the longest.
    n_members, learning_rate, weight_decay, batch_size, validation_fraction, max_epochs, \
patience, warm_start, update_steps, noisy, device, random_state
        As in `TorchRegressor`, whose attributes this class has too.

    Examples
    --------
    >>> X = np.random.default_rng(0).integers(2, size=(200, 12))
    >>> interfaces = np.abs(np.diff(X)).sum(axis=1)
    >>> model = CNNRegressor(max_epochs=15, random_state=0).fit(X[:150], interfaces[:150])
    >>> model.score(X[150:], interfaces[150:]) > 0.9
    True
    """

    def __init__(
        self,
        space: "SpaceLike | None" = None,
        *,
        kernel_sizes: Sequence[int] = (5, 5, 3, 3),
        n_channels: int = 16,
        n_hidden: int = 32,
        dropout: float = 0.0,
        periodic: bool = False,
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
        self.space = space
        self.kernel_sizes = kernel_sizes
        self.n_channels = n_channels
        self.n_hidden = n_hidden
        self.dropout = dropout
        self.periodic = periodic

    def feature_maps(self, X: ArrayLike, layer: int = -1) -> NDArray[np.float64]:
        """Return what one convolution makes of each row.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            The rows.
        layer : int, default=-1
            Which convolution, counted as in a list.

        Returns
        -------
        ndarray of shape (n_rows, n_members, n_channels, ...)
            The activations. The last axes are those convolved over.
        """

        def maps(rows: Tensor) -> Tensor:
            network: Any = self.module_
            shape = (len(rows), self.n_members, self.n_channels, *network.grid)
            return network.convolve(network.coding(rows)[0])[layer].reshape(shape)

        return self._map(maps, X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _build(self, X: Rows, n_outputs: int) -> nn.Module:
        space = as_space(X.shape[1] if self.space is None else self.space)
        if space.n_columns != X.shape[1]:
            raise ValueError(f"Got {X.shape[1]} columns; rows of {space} have {space.n_columns}.")
        return _Convolutional(_Coding(space, X, self.n_members), n_outputs, settings=self)

    def _n_products(self, ensemble: Any) -> int:
        at_each_place = super()._n_products(ensemble.convolutions)
        return super()._n_products(ensemble) + (math.prod(ensemble.grid) - 1) * at_each_place

    def _network_layout(self) -> tuple[Any, ...]:
        sizes = tuple(self.kernel_sizes), self.n_channels, self.n_hidden, self.dropout
        return *super()._network_layout(), self.space, self.periodic, *sizes

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_scalar(self.n_channels, "n_channels", Integral, min_val=1)
        check_scalar(self.n_hidden, "n_hidden", Integral, min_val=1)
        check_fraction(self.dropout, "dropout")
        sizes = np.asarray(self.kernel_sizes)
        if sizes.ndim != 1 or not sizes.size or ((sizes < 1) | (sizes % 2 != 1)).any():
            raise ValueError(f"kernel_sizes must list odd positive widths: {self.kernel_sizes!r}")


class _Coding(nn.Module):
    """Turns rows into the channels at each place of a grid, and the features that have no place."""

    def __init__(self, space: Space, X: Rows, n_members: int) -> None:
        super().__init__()
        self.n_members, self.slices = n_members, space.slices
        shapes = [block.shape for block in space.blocks]
        self.grid = max(shapes, key=math.prod)[:3] or (1,)
        for shape in shapes:  # a grid that ends where another block's shape does holds both
            if math.prod(shape) > 1 and shape == self.grid[: len(shape)]:
                self.grid = shape
        self.n_places = math.prod(self.grid)
        self.on_grid = [self.n_places == 1 or s[: len(self.grid)] == self.grid for s in shapes]
        n_placed = sum(block.n_columns for block in compress(space.blocks, self.on_grid))
        self.n_channels, self.n_loose = n_placed // self.n_places, space.n_columns - n_placed
        self.codings = nn.ModuleList()
        for block, columns in zip(space.blocks, space.slices, strict=True):
            if not isinstance(block, Categorical):
                self.codings.append(Rescale(np.array([[0.0], [1.0]])))
            elif block.codes.shape[1] > 1:
                self.codings.append(CategoryEmbedding(n_members, *block.codes.shape))
            else:
                self.codings.append(Rescale(X[:, columns]))

    def forward(self, rows: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return (batch, members, places, channels), and each (batch, members, features)."""
        placed, loose = [], []
        for coding, columns, on_grid in zip(self.codings, self.slices, self.on_grid, strict=True):
            coded = coding(rows[..., columns]).expand(-1, self.n_members, -1)
            if on_grid:
                placed.append(coded.unflatten(2, (self.n_places, -1)))
            else:
                loose.append(coded)
        return torch.cat(placed, dim=3) if len(placed) > 1 else placed[0], loose


class _Convolutional(nn.Module):
    """The whole ensemble: each member is one group of a grouped convolution."""

    def __init__(self, coding: _Coding, n_outputs: int, settings: CNNRegressor) -> None:
        super().__init__()
        self.coding = coding
        self.grid = grid = coding.grid
        self.n_members = n_members = settings.n_members
        # A line is convolved as a one-row image, for which torch has a faster kernel.
        self.sides = grid if len(grid) > 1 else (1, *grid)
        n_places, n_channels = math.prod(grid), settings.n_channels
        # A short axis, such as the rows of a grating, is not treated as shift invariant.
        long_axes = [axis for axis, side in enumerate(self.sides) if 2 * side > max(self.sides)]
        wrapped = long_axes if settings.periodic else []

        inputs = [coding.n_channels] + [n_channels] * (len(settings.kernel_sizes) - 1)
        self.convolutions = nn.ModuleList(
            self._convolution(n_inputs, n_channels, int(width), wrapped)
            for n_inputs, width in zip(inputs, settings.kernel_sizes, strict=True)
        )
        self.dropout = nn.Dropout(settings.dropout)

        self.pooled_axes = [1 + axis for axis in long_axes]
        n_pooled = n_places // math.prod(self.sides[axis] for axis in long_axes)
        self.shared = Dense(n_members, n_pooled * n_channels, settings.n_hidden)
        n_placed = n_places * n_channels
        self.placed = None if wrapped else Dense(n_members, n_placed, settings.n_hidden, gain=0.0)
        self.placed_gain = 1 / math.sqrt(n_placed)
        self.output = Dense(n_members, settings.n_hidden, n_outputs)
        self.loose = Dense(n_members, coding.n_loose, settings.n_hidden) if coding.n_loose else None

    def _convolution(
        self, n_inputs: int, n_outputs: int, width: int, wrapped: list[int]
    ) -> nn.Module:
        kernel: Any = tuple(min(width, (side - 1) | 1) for side in self.sides)
        kind, layout = {
            2: (nn.Conv2d, torch.channels_last),
            3: (nn.Conv3d, torch.channels_last_3d),
        }[len(kernel)]
        groups = self.n_members
        padding: Any = [0 if axis in wrapped else side // 2 for axis, side in enumerate(kernel)]
        channels = groups * n_inputs, groups * n_outputs
        layer: Any = kind(*channels, kernel, padding=padding, groups=groups)
        nn.init.normal_(layer.weight, std=GAIN / math.sqrt(n_inputs * math.prod(kernel)))
        nn.init.zeros_(layer.bias)
        wraps = [_Wrap(2 + axis, kernel[axis] // 2) for axis in wrapped]
        return nn.Sequential(*wraps, layer.to(memory_format=layout))

    def convolve(self, placed: Tensor) -> list[Tensor]:
        """Return each convolution's output, of shape (batch, members × channels, *sides)."""
        by_place = placed.transpose(1, 2)
        maps = [by_place.reshape(len(placed), *self.sides, -1).contiguous().movedim(-1, 1)]
        for convolution in self.convolutions:
            maps.append(hardswish(convolution(maps[-1]), inplace=True))
        return maps[1:]

    def forward(self, rows: Tensor) -> Tensor:
        placed, loose = self.coding(rows)
        maps = self.dropout(self.convolve(placed)[-1]).movedim(1, -1)
        pooled = POOLING_GAIN * maps.mean(dim=self.pooled_axes)
        hidden = self.shared(self._by_member(pooled))
        if self.placed is not None:
            hidden = hidden + self.placed_gain * self.placed(self._by_member(maps))
        if self.loose is not None:
            hidden = hidden + self.loose(torch.cat(loose, dim=2).transpose(0, 1))
        return self.output(hardswish(hidden)).transpose(0, 1).squeeze(2)

    def _by_member(self, maps: Tensor) -> Tensor:
        """Rearrange (batch, ..., members × channels) as (members, batch, features)."""
        return maps.unflatten(-1, (self.n_members, -1)).movedim(-2, 0).flatten(2)


class _Wrap(nn.Module):
    """Pads one dimension at each end with the other end."""

    def __init__(self, dimension: int, width: int) -> None:
        super().__init__()
        self.dimension, self.width = dimension, width

    def forward(self, maps: Tensor) -> Tensor:
        starts = maps.shape[self.dimension] - self.width, 0
        tail, head = (maps.narrow(self.dimension, start, self.width) for start in starts)
        return torch.cat([tail, maps, head], self.dimension)

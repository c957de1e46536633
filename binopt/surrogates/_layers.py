"""Layers that run all members of an ensemble in one tensor operation.

An ensemble maps (batch, members, columns) to (batch, members), or with many outputs to
(batch, members, outputs). An input with one member is shared by all.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from binopt.space import Rows

GAIN = 1.5  # of initial weights; keeps the size of the signal from layer to layer


class Dense(nn.Module):
    """One linear layer a member, from (members, batch, inputs) to (members, batch, outputs)."""

    def __init__(self, n_members: int, n_inputs: int, n_outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        spread = gain / math.sqrt(n_inputs)
        self.weight = nn.Parameter(spread * torch.randn(n_members, n_inputs, n_outputs))
        self.bias = nn.Parameter(torch.zeros(n_members, 1, n_outputs))

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.baddbmm(self.bias, inputs.expand(len(self.weight), -1, -1), self.weight)


class Rescale(nn.Module):
    """Maps the range of each column of `X` onto [−1, 1], and bits onto ±1."""

    center: Tensor
    radius: Tensor

    def __init__(self, X: Rows) -> None:
        super().__init__()
        low, high = torch.tensor(X.min(axis=0)), torch.tensor(X.max(axis=0))
        bits = torch.tensor(((X == 0) | (X == 1)).all(axis=0))
        low[bits], high[bits] = 0, 1
        self.register_buffer("center", ((low + high) / 2).float())
        self.register_buffer("radius", torch.where(high > low, (high - low) / 2, 1).float())

    def forward(self, rows: Tensor) -> Tensor:
        return (rows - self.center) / self.radius


class CategoryEmbedding(nn.Module):
    """Replaces each site's bits by as many learned numbers for its category.

    The binary code puts some categories closer than others for no reason; this forgets that.
    Soft bits are read as independent probabilities, so the gradient reaches them.
    """

    def __init__(self, n_members: int, n_categories: int, n_bits: int) -> None:
        super().__init__()
        vectors = 0.7 * torch.randn(n_members, n_categories, n_bits)
        self.vectors = nn.Parameter(vectors - vectors.mean(dim=1, keepdim=True))

    def forward(self, rows: Tensor) -> Tensor:
        n_members, n_categories, n_bits = self.vectors.shape
        bits = rows.transpose(0, 1).reshape(rows.shape[1], -1, n_bits).unbind(-1)
        shares = torch.stack([1 - bits[-1], bits[-1]], dim=1)
        for bit in reversed(bits[:-1]):
            ones = shares * bit[:, None]
            shares = torch.cat([shares - ones, ones], dim=1)
        embedded = shares[:, :n_categories].mT.expand(n_members, -1, -1) @ self.vectors
        return embedded.reshape(n_members, len(rows), -1).transpose(0, 1)


class SideBySide(nn.Module):
    """An ensemble of any modules that map (batch, columns) to one value a row."""

    def __init__(self, members: Iterable[nn.Module]) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)

    def forward(self, rows: Tensor) -> Tensor:
        inputs = rows.expand(-1, len(self.members), -1).unbind(1)
        outputs = [member(x.contiguous()) for member, x in zip(self.members, inputs, strict=True)]
        if outputs[0].numel() != len(rows):
            raise ValueError(
                f"The module must return one value a row, but gave shape "
                f"{tuple(outputs[0].shape)} for {len(rows)} rows."
            )
        return torch.stack([output.reshape(-1) for output in outputs], dim=1)

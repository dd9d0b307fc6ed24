"""Float32 matrix products and attention, by the fastest route that this processor has."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def linear(inputs: Tensor, layer: nn.Linear, gelu: bool = False) -> Tensor:
    outputs = functional.linear(inputs, layer.weight, layer.bias)
    return functional.gelu(outputs) if gelu else outputs


def attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Scaled dot-product attention of one sequence. Inputs are (heads, frames, width), and so is the result."""
    mask = None if bias is None else bias[None].to(query.dtype)
    return functional.scaled_dot_product_attention(query[None], key[None], value[None], attn_mask=mask)[0]


def split_heads(frames: Tensor, heads: int) -> Tensor:
    return frames.unflatten(1, (heads, -1)).transpose(0, 1)


def join_heads(pieces: list[Tensor]) -> Tensor:
    """Consecutive results of `attention` as one (frames, heads * width) tensor."""
    return torch.cat([piece.transpose(0, 1) for piece in pieces]).flatten(1)

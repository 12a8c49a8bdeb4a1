"""Matrix products. For fp32 search on a CPU, oneDNN's are twice as fast as torch's default on AMD processors."""

import platform
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SMALLEST_PACKED = 1 << 15  # below this many weights, oneDNN's overhead outweighs its speed


class Linear(nn.Linear):
    def forward(self, input: Tensor, relu: bool = False) -> Tensor:
        output = F.linear(input, self.weight, self.bias)
        return output.relu_() if relu else output


class PackedLinear(nn.Module):
    """A copy of some weights in oneDNN's layout. It does not follow later changes to them."""

    def __init__(self, weight: Tensor, bias: Tensor | None) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), None)
        self.bias = None if bias is None else bias.detach().clone()

    def forward(self, input: Tensor, relu: bool = False) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "relu" if relu else "none", [], "")


@cache
def _onednn_works() -> bool:
    """Its operators are private to torch, so they are tried before they are relied on."""
    try:
        product = PackedLinear(torch.ones(2, 3), None)(torch.ones(1, 3))
    except (AttributeError, RuntimeError):
        return False
    return platform.machine() == "x86_64" and product.tolist() == [[3, 3]]


def gains_from_packing(weight: Tensor) -> bool:
    return weight.numel() >= SMALLEST_PACKED and _onednn_works()


def speed_up_products(network: nn.Module) -> None:
    """Replace the large linear layers by packed ones."""
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if type(layer) in (Linear, nn.Linear) and gains_from_packing(layer.get_parameter("weight")):
                setattr(parent, name, PackedLinear(layer.weight, layer.bias))  # type: ignore[arg-type]

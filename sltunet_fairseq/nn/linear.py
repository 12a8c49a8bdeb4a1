"""Matrix products that use oneDNN for fp32 inference on a CPU: twice as fast as torch's default on AMD processors."""

import platform

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

_ONEDNN = platform.machine() == "x86_64" and torch.backends.mkldnn.is_available()
_SMALLEST = 1 << 15  # below this many weights, oneDNN's overhead outweighs its speed
_reordered = WeakIdKeyDictionary()  # weight -> (its version and address, its copy in oneDNN's layout)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None, relu: bool = False) -> Tensor:
    if _ONEDNN and x.is_cpu and not torch.compiler.is_compiling():
        if torch.is_grad_enabled():
            _reordered.pop(weight, None)  # fused optimizers change weights without counting a version
        elif (
            x.dtype == weight.dtype == torch.float32
            and weight.numel() >= _SMALLEST
            and not torch.is_autocast_enabled("cpu")
        ):
            return torch.ops.mkldnn._linear_pointwise(
                x, _in_onednn_layout(weight), bias, "relu" if relu else "none", [], ""
            )
    output = F.linear(x, weight, bias)
    return output.relu_() if relu else output


def _in_onednn_layout(weight: Tensor) -> Tensor:
    stamp = weight._version, weight.data_ptr()
    cached = _reordered.get(weight)
    if cached is None or cached[0] != stamp:
        cached = _reordered[weight] = stamp, torch.ops.mkldnn._reorder_linear_weight(weight.detach(), None)
    return cached[1]


class Linear(nn.Linear):
    def forward(self, input: Tensor, relu: bool = False) -> Tensor:
        return linear(input, self.weight, self.bias, relu)

    def train(self, mode: bool = True) -> "Linear":
        if mode:
            _reordered.pop(self.weight, None)
        return super().train(mode)

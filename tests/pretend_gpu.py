"""A GPU's rules about where tensors are, on a machine that has none. All arithmetic is still the CPU's."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda", 0)
MAY_MIX = {
    "copy_",
    "ctc_loss",
    "lstm",
    "_pack_padded_sequence",
    "_pad_packed_sequence",
    "_has_compatible_shallow_copy_type",
}


def on_gpu(tensor):
    return getattr(tensor, "pretends", False)


def names_gpu(value):
    return isinstance(value, str | torch.device) and str(value).startswith("cuda")


class PretendGpu(TorchFunctionMode):
    """Tensors sent to cuda say that they are there, and refuse to meet NumPy or the host's tensors."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, given = function.__name__, tree_leaves((args, kwargs or {}))
        attribute = function.__self__.__name__ if name in ("__get__", "__set__") else None
        tensors = [value for value in given if isinstance(value, torch.Tensor)]
        there = any(map(on_gpu, tensors))
        if name == "_parse_to":
            return function(*args, **kwargs or {})
        if there and name == "__get__" and attribute in ("device", "is_cpu", "is_cuda"):
            return {"device": CUDA, "is_cpu": False, "is_cuda": True}[attribute]
        if there and name in ("numpy", "__array__"):
            raise TypeError("a GPU tensor cannot become an array")
        if name in ("__getitem__", "__setitem__"):  # the host may index the device, but not the other way round
            checked = tree_leaves((args[0], args[2:])) if on_gpu(args[0]) else tensors
        else:
            checked = [] if name in (*MAY_MIX, "to", "__set__") else tensors
        if there and any(isinstance(each, torch.Tensor) and each.ndim and not on_gpu(each) for each in checked):
            raise RuntimeError(f"{name} got tensors on two devices")

        to_host = name == "cpu" or any(isinstance(value, str | torch.device) and str(value) == "cpu" for value in given)
        args, kwargs = tree_map(lambda value: "cpu" if names_gpu(value) else value, (args, kwargs or {}))
        result = function(*args, **kwargs)
        there = any(map(names_gpu, given)) or name == "cuda" or (there and not to_host)
        if attribute == "data" and name == "__set__":
            args[0].pretends = on_gpu(args[1])
        if name in ("to", "cpu") and result is args[0] and there != on_gpu(result):
            result = result.clone()
        for each in tree_leaves(result):
            if isinstance(each, torch.Tensor) and not any(each is tensor for tensor in tensors):
                each.pretends = there
        if name == "_pack_padded_sequence":
            result[1].pretends = False  # the batch sizes stay on the host
        return result

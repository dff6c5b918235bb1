"""A device that is not the CPU, simulated on it. The values are real, and mixing the two is an error, as on CUDA."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = torch.device("meta")
aten = torch.ops.aten


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, values):
        tensor = cls._make_wrapper_subclass(
            cls, values.shape, values.stride(), values.storage_offset(), dtype=values.dtype, device=DEVICE
        )
        tensor.held = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
        return Simulation().__torch_dispatch__(op, types, args, kwargs)


class Simulation(TorchDispatchMode):
    """`waits` lists the operations at which the host would wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.waits = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        if op.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
            with self:  # inference mode leaves these whole, which would hide an `item` or a copy
                return op.decompose(*args, **kwargs)
        args = tree_map_only(torch.Tensor, _adopt, args)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        reads = any(isinstance(tensor, OnDevice) for tensor in tensors)
        writes = kwargs["device"] == DEVICE if kwargs.get("device") else reads
        if not reads and not writes:
            return op(*args, **kwargs)
        if op is aten._to_copy.default:
            waits = reads != writes and (reads or not kwargs.get("non_blocking"))
        else:
            assert all(isinstance(t, OnDevice) or not t.ndim for t in tensors), f"{op} mixes devices"
            assert not kwargs.get("generator"), f"{op} draws from the CPU's generator"
            if op.overloadpacket in (aten.index, aten.index_put_):
                waits = any(index is not None and index.dtype == torch.bool for index in args[1])
            else:
                waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags)
        if waits:
            self.waits.append(str(op))
        if kwargs.get("device"):
            kwargs["device"] = torch.device("cpu")
        held, kwargs = tree_map_only(OnDevice, lambda tensor: tensor.held, (args, kwargs))
        result = op(*held, **kwargs)
        return tree_map_only(torch.Tensor, OnDevice, result) if writes else result


def _adopt(tensor):
    """`torch.tensor([], device=DEVICE)`, with which transformers starts a cache, passes no dispatcher."""
    unseen = tensor.is_meta and not isinstance(tensor, OnDevice) and not tensor.numel()
    return OnDevice(torch.empty(tensor.shape, dtype=tensor.dtype)) if unseen else tensor


@torch.inference_mode()
def move(module):
    """Put a loaded model's weights on the device."""
    for part in module.modules():
        vars(part).pop("forward", None)  # the CPU's kernels
        for store in (part._parameters, part._buffers):
            store.update({name: OnDevice(t.detach()) for name, t in store.items() if t is not None})

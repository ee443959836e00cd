"""Marks `linear` and the data loader in the plug-in's words. Like the plug-in, it wraps them again at each `init`."""

import torch

from profsweep.probe.tracers.nvtx import Nvtx


def init(enable_function_stack=False):
    nvtx, linear, batches = Nvtx(), torch.nn.functional.linear, torch.utils.data.DataLoader.__iter__

    def push(module, op, args):
        tensors = [{"name": "", "type": "tensor", "shape": tuple(arg.shape), "dtype": "float32"} for arg in args]
        nvtx.push(str({"traceMarker": ["train.py:9"], "funcStack": f"/Net::forward/{op}"}).encode())
        nvtx.push(str({"mod": module, "op": op, "args": tensors}).encode())

    def pop():
        nvtx.pop()
        nvtx.pop()

    def marked_linear(*args):
        push("torch.nn.functional", "linear", args)
        result = linear(*args)
        pop()
        return result

    def marked_batches(loader):
        push("torch.utils.data.dataloader", "DataLoader", [])
        for batch in batches(loader):
            pop()
            yield batch
            push("torch.utils.data.dataloader", "DataLoader", [])
        pop()

    torch.nn.functional.linear, torch.utils.data.DataLoader.__iter__ = marked_linear, marked_batches

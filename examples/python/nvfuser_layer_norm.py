"""A layer norm written for nvFuser. Only the import of its front end has changed."""

import torch
import warpfuse as wf
from warpfuse.nvfuser import DataType, FusionDefinition

EPSILON = 1e-5


def layer_norm(fd: FusionDefinition) -> None:
    x = fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.BFloat16)
    weight = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.BFloat16)
    bias = fd.define_tensor(shape=[-1], contiguity=[True], dtype=DataType.BFloat16)
    epsilon = fd.define_scalar(dtype=DataType.Double)

    x = fd.ops.cast(x, dtype=DataType.Float)
    variance, mean = fd.ops.var_mean(x, dims=[1], correction=0, keepdim=True)
    invstd = fd.ops.rsqrt(fd.ops.add(variance, epsilon))
    weight = fd.ops.broadcast_in_dim(weight, shape=x.shape(), broadcast_dims=[1])
    bias = fd.ops.broadcast_in_dim(bias, shape=x.shape(), broadcast_dims=[1])
    y = (x - mean) * invstd * weight + bias

    fd.add_output(fd.ops.cast(y, dtype=DataType.BFloat16))
    fd.add_output(mean)
    fd.add_output(invstd)


def main(device: str) -> None:
    with FusionDefinition() as fd:
        layer_norm(fd)
    print(fd)

    rows, width = 16, 256
    inputs = [
        torch.randn(shape, dtype=torch.bfloat16, device=device)
        for shape in [(rows, width), (width,), (width,)]
    ]
    x, weight, bias = (each.float() for each in inputs)
    expected = torch.native_layer_norm(x, [width], weight, bias, EPSILON)

    launches = wf.stats().launches
    fd.validate([*inputs, EPSILON], expected)
    print(f"on {device} it agrees with PyTorch; kernels launched: {wf.stats().launches - launches}")


if __name__ == "__main__":
    main("cuda" if torch.cuda.is_available() else "cpu")

"""PyTorch's side of the benchmark. It answers each line of its input with one number.

The arguments are the device, the seconds of a turn, and the seconds of the shortest batch.
"""

import functools
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable

import torch
from torch.nn import functional

DEVICE, TURN, SHORTEST_BATCH = torch.device(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3])
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
EPSILON = 1e-5

Call = Callable[[], torch.Tensor]


def bind(operation: str, get: Callable[[str], torch.Tensor]) -> Call:
    """The operation with its operands, so that no Python of ours runs in a call."""
    x = get("x")
    width = x.shape[-1:]
    match operation:
        case "add":
            return functools.partial(torch.add, x, get("y"))
        case "gelu":
            return functools.partial(functional.gelu, x)
        case "sum":
            return functools.partial(torch.sum, x)
        case "softmax":
            return functools.partial(torch.softmax, x, -1)
        case "layer_norm":
            affine = get("weight"), get("bias")
            return functools.partial(torch.layer_norm, x, width, *affine, EPSILON)
        case "rms_norm":
            return functools.partial(torch.rms_norm, x, width, get("weight"), EPSILON)
        case "sparse" if x.dtype != torch.float64:
            return functools.partial(torch.mm, torch.sparse.to_sparse_semi_structured(x), get("y"))
        case "matmul" | "sparse":
            return functools.partial(torch.mm, x, get("y"))
    raise ValueError(f"there is no operation called {operation}")


def receive(staging: bytearray, dtype: torch.dtype, shape: list[int]) -> torch.Tensor:
    """The tensor whose bytes come next on the input."""
    count = math.prod(shape)
    size = count * dtype.itemsize
    staging.extend(bytes(max(size - len(staging), 0)))
    sys.stdin.buffer.readinto(memoryview(staging)[:size])  # type: ignore[union-attr]
    return torch.frombuffer(staging, dtype=dtype, count=count).reshape(shape).to(DEVICE, copy=True)


def wait() -> None:
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()


def seconds(call: Call) -> float:
    """The median time of a call, over batches that fill a turn."""
    times: list[float] = []
    calls, end = 1, time.perf_counter() + TURN
    while time.perf_counter() < end or len(times) < 3:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        spent = time.perf_counter() - start
        if spent < SHORTEST_BATCH:
            calls *= 2
        else:
            times.append(spent / calls)
    return statistics.median(times)


def main() -> None:
    tensors: dict[str, torch.Tensor] = {}
    staging = bytearray()
    place = torch.cuda.get_device_name() if DEVICE.type == "cuda" else "the CPU"
    print(f"PyTorch {torch.__version__} on {place}", flush=True)
    while line := sys.stdin.buffer.readline():
        answer = 0.0
        match line.decode().split():
            case ["load", name, dtype, *sizes]:
                tensors[name] = receive(staging, DTYPES[dtype], [int(size) for size in sizes])
            # Gives the relative error of our result against float64, and gets ready to be timed.
            case ["check", operation]:
                exact = bind(operation, lambda name: tensors[name].double())()
                answer = ((tensors["result"] - exact).norm() / exact.norm()).item()
                call = bind(operation, tensors.__getitem__)
                call()
            case ["time"]:
                answer = seconds(call)
        wait()
        print(answer, flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The PyTorch API of SparseSemiStructuredTensor")
    with torch.inference_mode():
        main()

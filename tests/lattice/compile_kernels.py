"""Compiles every kernel for the GPU capability given, as the real launches would, without a GPU."""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.tools.tensor_descriptor import TensorDescriptor

from fairseq_ext.lattice import backend, cross_entropy, gpu, lattice_loss
from fairseq_ext.lattice.gpu import tiles, tiling
from tests.lattice.brute_force import random_problem

TARGET = GPUTarget("cuda", int(sys.argv[1]), 32)
POINTERS = {torch.float16: "*fp16", torch.bfloat16: "*bf16", torch.float32: "*fp32"}
POINTERS |= {torch.int32: "*i32", torch.int64: "*i64", torch.bool: "*u1"}
SHARED_KIB = 227 if TARGET.arch == 90 else 99
compiled = {}


def compile_only(kernel, *args, grid, warmup, **keywords):
    options = {
        name: keywords.pop(name)
        for name in ("num_warps", "num_stages", "maxnreg")
        if name in keywords
    }
    values = dict(zip(kernel.arg_names, args, strict=False)) | keywords
    signature, constants, aligned = {}, {}, {}
    for index, parameter in enumerate(kernel.params):
        name, value = parameter.name, values[parameter.name]
        special = type(value) is int and not parameter.do_not_specialize
        if parameter.is_constexpr or (special and value == 1):
            signature[name], constants[name] = "constexpr", value
            continue
        if isinstance(value, TensorDescriptor):
            signature[name] = f"tensordesc<{POINTERS[value.base.dtype][1:]}{value.block_shape}>"
            continue
        scalar = "fp32" if isinstance(value, float) else "i32"
        signature[name] = POINTERS[value.dtype] if torch.is_tensor(value) else scalar
        if torch.is_tensor(value) or (special and value % 16 == 0):
            aligned[index,] = [["tt.divisibility", 16]]
    source = ASTSource(kernel, signature, constants, aligned)
    binary = compiled[kernel.__name__, source.hash()] = triton.compile(source, TARGET, options)
    assert binary.metadata.shared <= SHARED_KIB * 1024, (kernel, binary.metadata.shared)
    assert "DEPTH" not in keywords or "ROWS" not in keywords or "mma" in binary.asm["ptx"]


def launch_all(dtype, *shape):
    hidden, weight, arcs, lengths = random_problem(0, *shape)
    hidden, weight = hidden.to(dtype).requires_grad_(), weight.to(dtype)
    lattice_loss(hidden, weight, arcs, lengths).sum().backward()
    cross_entropy(hidden.flatten(0, 1), weight, arcs[:, :, 0].flatten())[0].sum().backward()
    gpu.choices(arcs.float(), lengths, best=True)


triton.JITFunction.run = compile_only
backend.import_module = lambda _: gpu
tiles.is_hopper = tiling.is_hopper = lambda _: TARGET.arch == 90
launch_all(torch.bfloat16, 2, 9, 16, 4096, 512)
before = set(compiled)
for batch in [(1, 1, 1), (16, 16, 7), (301, 113, 5)]:
    launch_all(torch.bfloat16, *batch, 4096, 512)
assert set(compiled) == before, set(compiled) - before
launch_all(torch.float32, 2, 9, 16, 4096, 512)
launch_all(torch.float16, 2, 9, 37, 301, 70)
launch_all(torch.float16, 1, 1, 1, 1, 1)
assert len({name for name, _ in compiled}) == 11, list(compiled)

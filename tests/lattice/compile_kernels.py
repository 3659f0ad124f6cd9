"""Compiles every kernel for the GPU capability given, as the real launches would, without a GPU."""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from fairseq_ext.lattice import backend, gpu, lattice_loss
from tests.lattice.brute_force import random_problem

TARGET = GPUTarget("cuda", int(sys.argv[1]), 32)
POINTERS = {torch.float16: "*fp16", torch.bfloat16: "*bf16", torch.float32: "*fp32"}
POINTERS |= {torch.int32: "*i32", torch.int64: "*i64"}
compiled = {}


def compile_only(kernel, *args, grid, warmup, **keywords):
    options = {name: keywords.pop(name) for name in ("num_warps", "num_stages") if name in keywords}
    values = dict(zip(kernel.arg_names, args, strict=False)) | keywords
    signature, constants, aligned = {}, {}, {}
    for index, parameter in enumerate(kernel.params):
        name, value = parameter.name, values[parameter.name]
        special = type(value) is int and not parameter.do_not_specialize
        if parameter.is_constexpr or (special and value == 1):
            signature[name], constants[name] = "constexpr", value
            continue
        scalar = "fp32" if isinstance(value, float) else "i32"
        signature[name] = POINTERS[value.dtype] if torch.is_tensor(value) else scalar
        if torch.is_tensor(value) or (special and value % 16 == 0):
            aligned[index,] = [["tt.divisibility", 16]]
    source = ASTSource(kernel, signature, constants, aligned)
    binary = compiled[kernel.__name__] = triton.compile(source, TARGET, options)
    assert binary.metadata.shared <= 99 * 1024, (kernel, binary.metadata.shared)


triton.JITFunction.run = compile_only
backend.import_module = lambda _: gpu
for dtype, shape in [
    (torch.bfloat16, (2, 9, 16, 4096, 512)),
    (torch.float32, (2, 9, 16, 4096, 512)),
    (torch.float16, (2, 9, 37, 301, 70)),
    (torch.float16, (1, 1, 1, 1, 1)),
]:
    hidden, weight, arcs, lengths = random_problem(0, *shape)
    lattice_loss(
        hidden.to(dtype).requires_grad_(), weight.to(dtype), arcs, lengths
    ).sum().backward()
    gpu.choices(arcs.float(), lengths, best=True)
    products = ("_partial_logsumexp", "_write_softmax", "_add_to_hidden", "_write_weight")
    assert all("mma" in compiled[name].asm["ptx"] for name in products)  # on tensor cores
assert len(compiled) == 8, list(compiled)

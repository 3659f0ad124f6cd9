"""Time CAOSS's fit on random vectors, with the ridge chosen by cross-validation and with none."""

import argparse
import time

import numpy as np

from fairseq_ext.caoss import Compound, Settings, Vectors, fit

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--compounds", type=int, default=40_000)
parser.add_argument("--width", type=int, default=300)
args = parser.parse_args()

rng = np.random.default_rng(0)
stems = args.compounds // 8
words = [f"w{number}" for number in range(stems + args.compounds)]
vectors = Vectors(words, rng.standard_normal((len(words), args.width), np.float32))
pairs = rng.integers(stems, size=(args.compounds, 2))
compounds = [
    Compound(words[u], words[v], o) for (u, v), o in zip(pairs, words[stems:], strict=True)
]

print("ridge", "seconds", "cpu_seconds", sep="\t")
for name, ridge in (("cv", None), ("0", 0.0)):
    wall, cpu = time.perf_counter(), time.process_time()
    fit(vectors, compounds, Settings(ridge=ridge))
    print(name, f"{time.perf_counter() - wall:.2f}", f"{time.process_time() - cpu:.2f}", sep="\t")

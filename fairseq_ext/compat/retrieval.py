"""The contextual check: which lines the models learn and are scored on, for each pair of sizes."""

import hashlib
import heapq
import json
import random
from collections.abc import Iterable
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tqdm import tqdm

from fairseq_ext.compat.masked_model import BATCH, HITS_AT, Pair, train_and_score
from fairseq_ext.compat.subwords import Segmenter
from fairseq_ext.compat.text import Text
from fairseq_ext.corpus.text import read_parallel, side_by_side
from fairseq_ext.errors import InputError

_MOST_HELD_OUT, _LEAST_HELD_OUT = 1000, 2 * HITS_AT
Lines = list[tuple[str, ...]]  # in two languages


class Exercise(NamedTuple):
    train: Lines
    held_out: Lines
    steps: int

    def summary(self, languages: str) -> str:
        return (
            f"{languages}: retrieval is among {len(self.held_out):,} held-out lines,"
            f" where chance gives {HITS_AT / len(self.held_out):.3g}."
        )


def set_exercise(texts: list[Text], held_out_files: list[Path], steps: int) -> Exercise:
    """Lines from ``held_out_files``, or else up to a fifth of the texts', and others to learn."""
    paths, readers = [text.path for text in texts], list(map(iter, texts))
    pairs = zip(*readers, strict=False) if held_out_files else side_by_side(readers, paths)
    pool = _sample(pairs, steps * BATCH + _MOST_HELD_OUT)
    if held_out_files:
        held_out = _sample(read_parallel(held_out_files), _MOST_HELD_OUT)
    else:
        held_out = pool[: min(len(pool) // 5, _MOST_HELD_OUT)]
    for side in (0, 1):  # a repeated line would have two right answers
        held_out = list({pair[side]: pair for pair in held_out}.values())
    unseen = {line for pair in held_out for line in pair}
    train = [pair for pair in pool if unseen.isdisjoint(pair)]
    if len(held_out) < _LEAST_HELD_OUT or not train:
        raise InputError(
            f"{(held_out_files or paths)[0]}: the contextual check needs {_LEAST_HELD_OUT} distinct"
            f" held-out lines and others to train on; found {len(held_out)} and {len(train):,}"
        )
    return Exercise(train, held_out, steps)


def retrieval_scores(
    rows: list[Segmenter], columns: list[Segmenter], exercise: Exercise, seeds: int
) -> np.ndarray:
    """Hits at 10, [seeds, rows, columns]."""
    digest = hashlib.sha256(json.dumps(exercise).encode()).hexdigest()
    scores = []
    jobs = list(product(range(seeds), rows, columns))
    for seed, first, second in tqdm(jobs, "masked language models", unit=" model", disable=None):
        cells = first.cells.given(second.cells.inputs, digest, seed, torch.__version__)
        scores.append(cells.get("retrieval", partial(_score, (first, second), exercise, seed)))
    return np.reshape(scores, (seeds, len(rows), len(columns)))


def _sample(pairs: Iterable[tuple[str, ...]], most: int) -> Lines:
    """Pairs without a blank side, in a fixed random order."""
    rng = random.Random(0)
    return heapq.nsmallest(most, filter(all, pairs), key=lambda _: rng.random())


def _score(sides: tuple[Segmenter, Segmenter], exercise: Exercise, seed: int) -> float:
    """Pieces that the languages spell alike share an embedding."""
    joint = {piece: n for n, piece in enumerate(dict.fromkeys(sides[0].pieces + sides[1].pieces))}

    def encode(lines: Lines) -> list[Pair]:
        first, second = (
            [[joint[side.pieces[i]] for i in ids] for ids in side.encode(list(column))]
            for side, column in zip(sides, zip(*lines, strict=True), strict=True)
        )
        return list(filter(all, zip(first, second, strict=True)))

    train, held_out = encode(exercise.train), encode(exercise.held_out)
    return train_and_score(train, held_out, size=len(joint), steps=exercise.steps, seed=seed)

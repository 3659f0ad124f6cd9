"""Gives our architectures their own search under a stock task, which would use fairseq's."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from fairseq.tasks import FairseqTask

from fairseq_ext.errors import InputError
from fairseq_ext.plugin.alignment import build_aligner
from fairseq_ext.plugin.generator import PieceGenerator, PieceScorer
from fairseq_ext.plugin.piece_model import PieceTransformer
from fairseq_ext.search.options import SearchOptions


def _with_our_search(build_generator: Callable) -> Callable:
    @wraps(build_generator)
    def build(task: FairseqTask, models: list, args: Any, *more: Any, **extras: Any) -> Any:
        ours = [isinstance(model, PieceTransformer) for model in models]
        if not any(ours):
            return build_generator(task, models, args, *more, **extras)
        if not all(ours):
            raise InputError("an ensemble can't mix fairseq-ext's architectures with stock ones")
        options = SearchOptions.from_args(args, extras, supported=("print_alignment",))
        if getattr(args, "score_reference", False):
            return PieceScorer(task.target_dictionary, build_aligner(task, args))
        return PieceGenerator(options, build_aligner(task, args))

    return build


FairseqTask.build_generator = _with_our_search(FairseqTask.build_generator)

"""``--criterion label_smoothed_cross_entropy``, fused with the output projection.

It takes the stock class's place and name, so that checkpoints resume with either.
"""

from functools import cached_property, partial
from typing import Any

from fairseq.criterions import CRITERION_REGISTRY
from fairseq.criterions import label_smoothed_cross_entropy as stock
from fairseq.models import FairseqDecoder
from fairseq.models.transformer import TransformerModel
from fairseq.models.transformer_lm import TransformerLanguageModel
from torch import Tensor, nn

from fairseq_ext.lattice import cross_entropy
from fairseq_ext.plugin.graphs import Graphs, Losses
from fairseq_ext.plugin.piece_model import PieceTransformer


class LabelSmoothedCrossEntropyCriterion(stock.LabelSmoothedCrossEntropyCriterion):
    def forward(
        self, model: nn.Module, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        if not (reduce and _is_plain(model)) or self.report_accuracy or self.ignore_prefix_size:
            return super().forward(model, sample, reduce)
        inputs = getattr(model, "with_host_work", dict)(sample["net_input"])
        loss, nll = self._graphs.run(partial(self._fused, model), model, (inputs, sample["target"]))
        sentences = len(sample["target"])
        sample_size = sentences if self.sentence_avg else sample["ntokens"]
        counts = {"ntokens": sample["ntokens"], "nsentences": sentences, "sample_size": sample_size}
        return loss, sample_size, {"loss": loss.detach(), "nll_loss": nll, **counts}

    def _fused(self, model: Any, batch: tuple[dict[str, Any], Tensor]) -> Losses:
        (inputs, targets), decoder = batch, model.decoder
        targets = targets.masked_fill(targets == self.padding_idx, -1).flatten()
        size = decoder.output_projection.out_features
        smoothing = self.eps * size / (size - 1)  # fairseq shares it among the wrong pieces

        def losses(states: Tensor) -> Losses:
            weight = decoder.output_projection.weight
            return cross_entropy(states.flatten(0, 1), weight, targets, label_smoothing=smoothing)

        decoder.output_layer = losses  # inside the model's call, as several ranks need
        try:
            each, nll = model(**inputs)[0]
        finally:
            del decoder.output_layer
        return each.sum(), nll.sum()

    @cached_property
    def _graphs(self) -> Graphs:
        return Graphs()


def _is_plain(model: Any) -> bool:
    """Whether its output is known to be one product, followed by a softmax."""
    inner = model.get_targets.__self__  # under any wrappers for several ranks
    known = type(inner) in (TransformerModel, TransformerLanguageModel)
    if not (known or isinstance(inner, PieceTransformer)):
        return False
    projection = inner.decoder.output_projection
    is_whole = isinstance(inner.decoder, FairseqDecoder)  # and not sharded
    return is_whole and type(projection) is nn.Linear and projection.bias is None


CRITERION_REGISTRY["label_smoothed_cross_entropy"] = LabelSmoothedCrossEntropyCriterion

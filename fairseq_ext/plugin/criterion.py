"""The base of the criterions whose models compute their own loss."""

import math
from dataclasses import dataclass
from typing import Any

from fairseq import metrics, utils
from fairseq.criterions import FairseqCriterion
from fairseq.dataclass import FairseqDataclass
from fairseq.tasks import FairseqTask
from omegaconf import II
from torch import Tensor, nn

from fairseq_ext.errors import InputError
from fairseq_ext.plugin.graphs import Graphs, Losses
from fairseq_ext.plugin.systems import check_fit
from fairseq_ext.plugin.task import option


@dataclass
class LossConfig(FairseqDataclass):
    label_smoothing: float = option(0.0, "share of the loss that goes to the uniform distribution")
    sentence_avg: bool = II("optimization.sentence_avg")


class ModelLoss(FairseqCriterion):
    """Averages over the stored pieces, so that its figures compare with a stock model's."""

    def __init__(self, cfg: LossConfig, task: FairseqTask) -> None:
        super().__init__(task)
        check_fit(task, "criterion", cfg)
        if not 0 <= cfg.label_smoothing < 1:
            raise InputError(f"--label-smoothing must be in [0, 1), found {cfg.label_smoothing}")
        self.label_smoothing, self.sentence_avg = cfg.label_smoothing, cfg.sentence_avg
        self._graphs = Graphs()

    def forward(
        self, model: nn.Module, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        def losses(inputs: dict[str, Any]) -> Losses:
            each, nll = model(**inputs, label_smoothing=self.label_smoothing)
            return each.sum() if reduce else each, nll.sum()

        inputs = sample["net_input"]
        loss, nll = self._graphs.run(losses, model, inputs) if reduce else losses(inputs)
        sample_size = sample["nsentences"] if self.sentence_avg else sample["ntokens"]
        log = {
            "loss": loss.detach().sum(),
            "nll_loss": nll,
            "ntokens": sample["ntokens"],
            "nsentences": sample["nsentences"],
            "sample_size": sample_size,
        }
        return loss, sample_size, log

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        log_bits(logging_outputs, "loss", "loss", "sample_size")
        log_bits(logging_outputs, "nll_loss", "nll_loss", "ntokens")
        metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True


def log_bits(logs: list[dict[str, Any]], name: str, loss: str, per: str) -> None:
    nats, count = (sum(log.get(key, 0) for log in logs) for key in (loss, per))
    metrics.log_scalar(name, nats / count / math.log(2), count, round=3)

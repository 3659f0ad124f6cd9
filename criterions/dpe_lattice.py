"""``--criterion dpe_lattice``: the target's negative log-probability over all segmentations."""

import math
from dataclasses import dataclass
from typing import Any

from fairseq import metrics, utils
from fairseq.criterions import FairseqCriterion, register_criterion
from fairseq.dataclass import FairseqDataclass
from fairseq.tasks import FairseqTask
from omegaconf import II
from torch import Tensor, nn

from fairseq_ext.errors import InputError
from fairseq_ext.plugin.systems import check_fit
from fairseq_ext.plugin.task import option


@dataclass
class DpeLatticeConfig(FairseqDataclass):
    label_smoothing: float = option(0.0, "share of the loss that goes to the uniform distribution")
    sentence_avg: bool = II("optimization.sentence_avg")


@register_criterion("dpe_lattice", dataclass=DpeLatticeConfig)
class DpeLatticeCriterion(FairseqCriterion):
    """Averages over the stored pieces, so that its figures compare with a stock model's."""

    def __init__(self, cfg: DpeLatticeConfig, task: FairseqTask) -> None:
        super().__init__(task)
        check_fit(task, "criterion", cfg)
        if not 0 <= cfg.label_smoothing < 1:
            raise InputError(f"--label-smoothing must be in [0, 1), found {cfg.label_smoothing}")
        self.label_smoothing, self.sentence_avg = cfg.label_smoothing, cfg.sentence_avg

    def forward(
        self, model: nn.Module, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        losses, nll = model(**sample["net_input"], label_smoothing=self.label_smoothing)
        loss = losses.sum()
        sample_size = len(losses) if self.sentence_avg else sample["ntokens"]
        log = {
            "loss": loss.detach(),
            "nll_loss": nll.sum(),
            "ntokens": sample["ntokens"],
            "ncharacters": len(sample["net_input"]["lattices"]["slots"]),
            "nsentences": len(losses),
            "sample_size": sample_size,
        }
        return loss if reduce else losses, sample_size, log

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        """Log bits per piece (``loss``, ``nll_loss``) and bits per character (``bpc``)."""
        for name, loss, per in (
            ("loss", "loss", "sample_size"),
            ("nll_loss", "nll_loss", "ntokens"),
            ("bpc", "nll_loss", "ncharacters"),
        ):
            nats, count = (sum(log.get(key, 0) for log in logging_outputs) for key in (loss, per))
            metrics.log_scalar(name, nats / count / math.log(2), count, round=3)
        metrics.log_derived("ppl", lambda meters: utils.get_perplexity(meters["nll_loss"].avg))

    @staticmethod
    def logging_outputs_can_be_summed() -> bool:
        return True

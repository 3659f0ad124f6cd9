"""``--criterion dpe_lattice``: the target's negative log-probability over all segmentations."""

from typing import Any

from fairseq.criterions import register_criterion
from torch import Tensor, nn

from fairseq_ext.plugin.criterion import LossConfig, ModelLoss, log_bits


@register_criterion("dpe_lattice", dataclass=LossConfig)
class DpeLatticeCriterion(ModelLoss):
    """Also logs bits per character, as ``bpc``."""

    def forward(
        self, model: nn.Module, sample: dict[str, Any], reduce: bool = True
    ) -> tuple[Tensor, int, dict[str, Any]]:
        loss, sample_size, log = super().forward(model, sample, reduce)
        return (
            loss,
            sample_size,
            log | {"ncharacters": len(sample["net_input"]["lattices"]["slots"])},
        )

    @classmethod
    def reduce_metrics(cls, logging_outputs: list[dict[str, Any]]) -> None:
        super().reduce_metrics(logging_outputs)
        log_bits(logging_outputs, "bpc", "nll_loss", "ncharacters")

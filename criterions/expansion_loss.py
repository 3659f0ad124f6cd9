"""``--criterion expansion_loss``: the cross-entropies of each placeholder's piece and expansion."""

from fairseq.criterions import register_criterion

from fairseq_ext.plugin.criterion import LossConfig, ModelLoss


@register_criterion("expansion_loss", dataclass=LossConfig)
class ExpansionCriterion(ModelLoss):
    pass

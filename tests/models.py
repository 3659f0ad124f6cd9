"""Small random models, built in this process."""

from argparse import Namespace

import torch
from fairseq import tasks
from fairseq.data import Dictionary


def dictionary_of(symbols):
    dictionary = Dictionary()
    for symbol in symbols:
        dictionary.add_symbol(symbol)
    return dictionary


def random_model(symbols, *, seed=0, task="dpe_translation", arch="dpe_transformer", **options):
    """A task and its model, in evaluation mode."""
    dictionary = dictionary_of(symbols)
    task = tasks.TASK_REGISTRY[task](tasks.TASK_DATACLASS_REGISTRY[task](), dictionary, dictionary)
    sizes = {"layers": 2, "embed_dim": 16, "ffn_embed_dim": 24, "attention_heads": 2}
    shape = {f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()}
    torch.manual_seed(seed)
    return task, task.build_model(Namespace(arch=arch, **shape | options)).eval()

"""Makes the official fairseq 0.12.2 run on current Python and torch.

fairseq's commands import fairseq before they read ``--user-dir``, and stock models have no
``--user-dir`` at all, so ``fairseq_ext_startup.pth`` imports this module when Python starts. It
only watches imports: each fix is applied, in memory, when the module that needs it is loaded.

It lives outside the package and imports nothing of it, because fairseq refuses a ``--user-dir``
whose name has already been imported from another place. To keep Python's start-up as it was, it
imports nothing else at the top either.
"""

import builtins
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

# These use dataclass instances as field defaults, which Python 3.11 only allows if they hash.
_INSTANCE_DEFAULTS = (
    "hydra.conf",
    "fairseq.dataclass.configs",
    "fairseq.models.transformer.transformer_config",
)
_callbacks: "dict[str, list[Callable[[Any], None]]]" = {name: [] for name in _INSTANCE_DEFAULTS}


def after_import(name: str, callback: "Callable[[Any], None]") -> None:
    """Call ``callback(module)`` once the module ``name`` is loaded, which may be at once."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        _callbacks.setdefault(name, []).append(callback)


class _Finder:
    """Hands the watched modules, as the other finders find them, to a `_Loader`."""

    @classmethod
    def find_spec(
        cls, name: str, path: "Sequence[str] | None" = None, target: "ModuleType | None" = None
    ) -> "ModuleSpec | None":
        if sys.meta_path[0] is not cls:  # as under pytest, whose finder would take hydra
            sys.meta_path.remove(cls)
            sys.meta_path.insert(0, cls)
        if name not in _callbacks:
            return None
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            if spec := finder.find_spec(name, path, target):
                if spec.loader is not None:
                    spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    """Runs a module with its own loader, then its callbacks."""

    def __init__(self, loader: "Any") -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        try:
            self._loader.exec_module(module)
        except ValueError as error:
            if module.__name__ not in _INSTANCE_DEFAULTS or "mutable default" not in str(error):
                raise
            module.__builtins__ = {**vars(builtins), "__build_class__": _build_hashable_class}
            self._loader.exec_module(module)
        for callback in _callbacks.pop(module.__name__, []):
            callback(module)


def _build_hashable_class(*args: "Any", **kwargs: "Any") -> type:
    cls = builtins.__build_class__(*args, **kwargs)
    cls.__hash__ = object.__hash__
    return cls


def _checkpoint_types() -> "list[Any]":
    """The plain data types that fairseq stores in checkpoints and sends between ranks."""
    import argparse
    import collections
    import typing

    import numpy as np
    from fairseq.distributed.utils import _TensorPlaceholder
    from omegaconf import AnyNode, DictConfig, ListConfig, base

    options = [argparse.Namespace, DictConfig, ListConfig, AnyNode, base.Metadata]
    options += [base.ContainerMetadata, typing.Any, collections.defaultdict, dict, list, int]
    # --eval-bleu leaves NumPy arrays and scalars in the saved meters.
    meters = [np.ndarray, np.dtype, np.empty(0).__reduce__()[0], np.int64().__reduce__()[0]]
    meters += [type(np.dtype(name)) for name in ("int32", "int64", "float32", "float64")]
    return [*options, *meters, _TensorPlaceholder]


def _allow_checkpoint_types(module: "Any", name: str) -> None:
    """Let one function load fairseq's own data, with torch's ``weights_only`` check left on."""
    import functools

    from torch import serialization

    load = getattr(module, name, None)
    if load is None or not hasattr(serialization, "safe_globals"):
        return

    @functools.wraps(load)
    def load_with_types(*args: "Any", **kwargs: "Any") -> "Any":
        # Leaving the block removes its types, so those that the user allowed must stay out of it.
        allowed = serialization.get_safe_globals()
        with serialization.safe_globals([t for t in _checkpoint_types() if t not in allowed]):
            return load(*args, **kwargs)

    setattr(module, name, load_with_types)


def _fix_checkpoint_loading(checkpoint_utils: "Any") -> None:
    _allow_checkpoint_types(checkpoint_utils, "load_checkpoint_to_cpu")
    _allow_checkpoint_types(checkpoint_utils, "load_ema_from_checkpoint")


def _fix_resuming_on_several_ranks(distributed_utils: "Any") -> None:
    _allow_checkpoint_types(distributed_utils, "_broadcast_object_slow")


def _avoid_fused_encoder_path(transformer_layer: "Any") -> None:
    """0.12.2 calls a private torch operator whose arguments have changed since."""
    layer = transformer_layer.TransformerEncoderLayerBase
    if "can_use_fastpath" in layer.__init__.__code__.co_names:
        layer.can_use_fastpath = property(lambda self: False, lambda self, value: None)


def _lend_older_numpy(module: "Any") -> None:
    """Gives this one module a NumPy with two things that have since been removed."""
    import types

    if not hasattr(numpy := getattr(module, "np", None), "compat") and numpy:
        module.np = types.ModuleType(numpy.__name__)
        module.np.__getattr__ = lambda name: getattr(numpy, name)
        module.np.compat = types.SimpleNamespace(long=int)
        module.np.percentile = lambda values, q, interpolation="linear": numpy.percentile(
            values, q, method=interpolation
        )


sys.meta_path.insert(0, _Finder)
after_import("fairseq.data.data_utils", _lend_older_numpy)
after_import("fairseq.data.language_pair_dataset", _lend_older_numpy)
after_import("fairseq.data.token_block_dataset", _lend_older_numpy)
after_import("fairseq.checkpoint_utils", _fix_checkpoint_loading)
after_import("fairseq.distributed.utils", _fix_resuming_on_several_ranks)
after_import("fairseq.modules.transformer_layer", _avoid_fused_encoder_path)

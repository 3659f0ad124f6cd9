"""The optional libraries."""

import importlib
import shlex
from typing import Any

from fairseq_ext.errors import InputError


def extra(module: str, requirement: str | None = None) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        install = shlex.join(["pip", "install", requirement or module.partition(".")[0]])
        raise InputError(f"can't import {module} ({error}); run: {install}") from None

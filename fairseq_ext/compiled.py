"""The one way in which loops are handed to numba."""

import os
from typing import Any

import numba

# Beside the source, numba's default, the cache would outlive an uninstall.
_CACHE = os.path.join(
    os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "fairseq-ext"
)


def compiled(**options: Any) -> Any:
    """``numba.njit``, cached in the user's cache folder, or in ``NUMBA_CACHE_DIR`` if set."""

    def decorate(function: Any) -> Any:
        chosen = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = chosen or _CACHE
        try:
            return numba.njit(cache=True, nogil=True, **options)(function)
        finally:
            numba.config.CACHE_DIR = chosen

    return decorate

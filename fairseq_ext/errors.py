"""How bad input is refused."""

import sys
from types import TracebackType


class InputError(ValueError):
    """The user's files or options can't be used. The message says where, why and what would do."""


def refuse_options(args: object, names: tuple[str, ...], owner: str) -> None:
    """Refuse the options among ``names`` that are on, rather than ignore them."""
    for name in names:
        if (value := getattr(args, name, None)) and value != -1:  # fairseq's other "off"
            raise InputError(f"{owner} does not support --{name.replace('_', '-')}")


def report_refusals_briefly() -> None:
    """Print an uncaught `InputError` as one line, under the stock commands too."""
    fallback = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(error, InputError):
            print(f"fairseq-ext: error: {error}", file=sys.stderr)
        else:
            fallback(kind, error, trace)

    sys.excepthook = hook

"""Argument types that the subcommands share."""

from argparse import ArgumentTypeError


def natural(text: str, least: int = 0) -> int:
    if not text.isdecimal() or int(text) < least:
        raise ArgumentTypeError(f"expected a whole number from {least} up, found {text!r}")
    return int(text)


def positive(text: str) -> int:
    return natural(text, least=1)

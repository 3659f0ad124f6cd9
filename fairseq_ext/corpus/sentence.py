"""A sentence, with whatever annotation it came with."""

from collections.abc import Iterable
from typing import NamedTuple

UNSPECIFIED = "dep"  # UD's label for a dependency that has no other


class Token(NamedTuple):
    """A word as it is written. A multiword token has its words' lemmas, and all their traits."""

    form: str
    space_after: bool = True
    lemma: str = ""
    traits: tuple[str, ...] = ()  # sorted, each with one value: "Case=Acc", "upos=NOUN"
    morphs: tuple[str, ...] = ()  # as the user gave them


class Tree(NamedTuple):
    """Dependencies among a sentence's tokens."""

    heads: tuple[int, ...]  # from 0, and -1 for a root
    labels: tuple[str, ...]


class Sentence(NamedTuple):
    text: str  # normalised
    tokens: tuple[Token, ...] = ()  # none if it is not annotated
    tree: Tree | None = None

    @classmethod
    def of(cls, tokens: Iterable[Token]) -> "Sentence":
        tokens = tuple(tokens)
        text = "".join([token.form + " " if token.space_after else token.form for token in tokens])
        return cls(text.rstrip(" "), tokens)


def fuse(tokens: list[Token], form: str, space_after: bool) -> Token:
    """Several words as one token, such as ``zum`` for ``zu dem``."""
    lemmas = [token.lemma for token in tokens]
    traits = tuple(sorted({trait for token in tokens for trait in token.traits}))
    return Token(form, space_after, "+".join(lemmas) if all(lemmas) else "", traits)


def traits_of(column: str, value: str) -> list[str]:
    """One column's traits. ``feats`` holds any number, as in ``Case=Acc,Nom|Number=Sing``."""
    if value in ("_", ""):
        return []
    if column != "feats":
        return [f"{column}={value}"]
    features = (feature.partition("=") for feature in value.split("|"))
    return [
        f"{name}={one}" if equals else f"feats={name}"
        for name, equals, values in features
        for one in values.split(",")
    ]

"""A finished table of nodes as words, and as CoNLL-U."""

from collections.abc import Sequence

import numpy as np

from fairseq_ext.corpus.sentence import UNSPECIFIED, Sentence, Token, Tree
from fairseq_ext.corpus.text import normalise
from fairseq_ext.lattice.spelling import LEADING
from fairseq_ext.trees.grammar import LATER_PIECES, START, Grammar
from fairseq_ext.trees.nodes import HEAD, LABEL, NOTHING, PIECE


def sentence_of(grammar: Grammar, table: np.ndarray, symbols: Sequence[str]) -> Sentence:
    """The inverse of `nodes.nodes_of`. A word that is only a space hands on its dependents."""
    rows, texts = table.tolist(), {}
    for number, row in enumerate(rows, 1):
        if row[PIECE] != NOTHING:
            if row[LABEL] != LATER_PIECES:
                word, texts[number] = number, ""
            texts[word] += symbols[row[PIECE]].replace(LEADING, " ")
    places = {0: -1} | {word: at for at, word in enumerate(w for w in texts if texts[w].strip())}
    tokens: list[Token] = []
    heads, labels = [], []
    for word, text in texts.items():
        if tokens and text.startswith(" "):
            tokens[-1] = tokens[-1]._replace(space_after=True)
        if word in places:
            head, label = rows[word - 1][HEAD], rows[word - 1][LABEL]
            while head not in places:
                head = rows[head - 1][HEAD]
            tokens.append(Token(normalise(text), text.endswith(" ")))
            heads.append(places[head])
            labels.append(grammar.labels[grammar.root if label == START else label])
    return Sentence.of(tokens)._replace(tree=Tree(tuple(heads), tuple(labels)))


def as_conllu(sentence: Sentence, name: object, root_label: str) -> str:
    """CoNLL-U allows one root, so any others become its unspecified dependents."""
    lines = [f"# sent_id = {name}", f"# text = {sentence.text}"]
    heads, labels = sentence.tree or ((), ())
    for at, (token, head, label) in enumerate(zip(sentence.tokens, heads, labels, strict=True)):
        if at == (root := heads.index(-1)):
            label = root_label
        elif head < 0 or label == root_label:
            head, label = root if head < 0 else head, UNSPECIFIED
        misc = "_" if token.space_after or at == len(heads) - 1 else "SpaceAfter=No"
        lines.append(f"{at + 1}\t{token.form}\t_\t_\t_\t_\t{head + 1}\t{label}\t_\t{misc}")
    return "\n".join(lines) + "\n\n"

"""Sentences as subwords, lemmas and traits, morphs, and sparse factors."""

from argparse import ArgumentParser, Namespace
from itertools import islice
from pathlib import Path

from fairseq_ext.corpus.formats import Format
from fairseq_ext.corpus.output import new_file
from fairseq_ext.corpus.text import STANDARD_INPUT
from fairseq_ext.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    # fmt: off
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="a prepared folder with annotation")
    add("--lang", metavar="LANG", help="(default: the first annotated language)")
    add("--input", type=Path, default=STANDARD_INPUT, metavar="FILE",
        help="raw text, or a file named .conllu (default: standard input)")
    add("--annotator", default="lexicon", metavar="NAME", help="for raw text (default: lexicon)")
    add("--traits", metavar="NAMES", help="as in training")
    add("--output", type=Path, metavar="FILE", help="a new file (default: standard output)")
    # fmt: on


def run(args: Namespace) -> None:
    import sentencepiece as spm

    from fairseq_ext.folder.annotation import load_lexicon
    from fairseq_ext.folder.manifest import Manifest
    from fairseq_ext.morphology.page import render
    from fairseq_ext.morphology.raw import RawReader
    from fairseq_ext.morphology.words import TraitChoice

    if not (manifest := Manifest.load(args.folder)):
        raise InputError(f"{args.folder} is not a folder from fairseq-ext prepare")
    language = args.lang or next(iter(manifest.lexicons or manifest.subword_models))
    lexicon, choice = load_lexicon(args.folder, language), TraitChoice(args.traits)
    choice.require_among({trait for analysis in lexicon.analyses for trait in analysis.traits})
    model = spm.SentencePieceProcessor(str(args.folder / manifest.subword_models[language]))
    read_raw, sentences = RawReader(args.annotator, lexicon), []
    for text, tokens, _ in islice(Format().read(args.input), args.lines):
        pieces = model.encode(text, out_type=str)
        spans = lexicon.analyse(tokens, pieces) if tokens else read_raw([pieces])[0]
        sentences.append((text, pieces, spans))
    with new_file(args.output) as output:
        output.writelines(render(sentences, lexicon, choice))

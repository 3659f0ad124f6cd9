import pytest

from fairseq_ext.corpus.formats import Format
from fairseq_ext.corpus.sentence import Sentence, Token
from fairseq_ext.errors import InputError
from tests.commands import write

NAMES = ("lemma", "upos")
WANTED = [
    Sentence(
        "cats |", (Token("cats", True, "cat", ("upos=NOUN",)), Token("|", True, "|", ("upos=SYM",)))
    ),
    Sentence(""),
]


@pytest.mark.parametrize(
    "name, line", [("nematus", "cats|cat|NOUN ||||SYM"), ("opennmt", "cats￨cat￨NOUN |￨|￨SYM")]
)
def test_inline_factors_are_read_only_when_named(name, line, tmp_path):
    path = write(tmp_path / "t.en", [line, ""])
    assert list(Format(name, NAMES).read(path)) == WANTED
    assert next(Format().read(path)) == Sentence(line)


def test_one_file_a_factor(tmp_path):
    write(tmp_path / "t.en.lemma", ["cat |", ""])
    write(tmp_path / "t.en.upos", ["NOUN SYM", ""])
    assert list(Format("sockeye", NAMES).read(write(tmp_path / "t.en", ["cats |", ""]))) == WANTED
    with pytest.raises(InputError, match=r"t\.en\.lemma, line 1: 2 factors for the 1 words"):
        list(Format("sockeye", NAMES).read(write(tmp_path / "t.en", ["cats", ""])))


def test_marians_words_have_any_number_of_factors(tmp_path):
    ((_, tokens, _),) = Format("marian").read(write(tmp_path / "t.en", ["hello|ci|wb ,"]))
    assert tokens == (
        Token("hello", True, "hello", ("factor=ci", "factor=wb")),
        Token(",", True, ","),
    )


@pytest.mark.parametrize("item", ["cats|cat", "cats|cat|NOUN|x", "cats||NOUN", "|cat|NOUN"])
def test_factors_that_do_not_line_up_are_refused(item, tmp_path):
    with pytest.raises(InputError, match=r"t\.en, line 2: expected word\|lemma\|upos"):
        list(Format("nematus", NAMES).read(write(tmp_path / "t.en", ["a|a|DET", item])))

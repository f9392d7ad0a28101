import pytest

from sampan.cli.demo.corpus import UNKNOWN_ID, Corpus
from sampan.cli.demo.reading import TextError, python_manual, read_text
from sampan.cli.demo.tokenizer import join_words, split_words

TEXT = "Le café est prêt.\n\n小船过江。\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig"])
def test_utf8_is_the_default(tmp_path, codec, newline):
    path = tmp_path / "text"
    path.write_bytes(TEXT.replace("\n", newline).encode(codec))
    assert read_text(path, 100) == TEXT
    assert read_text(path, 21) == TEXT[:21]


def test_another_encoding_is_named_and_never_guessed(tmp_path):
    path = tmp_path / "text"
    path.write_bytes("小船过江。".encode("gbk"))
    assert read_text(path, 100, "gbk") == "小船过江。"
    with pytest.raises(TextError, match="--encoding"):
        read_text(path, 100)
    with pytest.raises(TextError, match="'hex' is not a known text encoding"):
        read_text(path, 100, "hex")
    path.write_bytes(TEXT.encode("utf-16"))
    assert read_text(path, 100, "utf-16") == TEXT
    with pytest.raises(TextError, match="not valid UTF-8"):
        read_text(path, 100)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            'He said "it\'s __init__()".',
            ["He", "said", ' "', "it's", "__init__", "(", ")", '"', "."],
        ),
        ("小船 sampan 过江。", ["小", "船", "sampan", "过", "江", "。"]),
        ("नमस्ते दुनिया, привет", ["नमस्ते", "दुनिया", ", ", "привет"]),
        ("น้ำใส", ["น้", "ำ", "ใ", "ส"]),
        ("cafe\u0301\x1b\u00a0a=======b", ["café", "a", "=", "b"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert split_words(f"{text}x")[: len(words) - 1] == words[:-1]
    assert [word.strip() for word in split_words(text)] == [word.strip() for word in words]


@pytest.mark.parametrize(
    "text", ['A "quoted" (well-known) word, and 3.14 - it\'s so.', "小船过江。好"]
)
def test_joining_restores_the_spacing(text):
    assert join_words(split_words(text)) == text


def test_held_out_words_stay_out_of_training_and_the_vocabulary():
    corpus = Corpus([f"passage{index // 20}" for index in range(2000)])
    assert (len(corpus.training), len(corpus.vocabulary)) == (1600, 81)
    assert corpus.validation.tolist() == corpus.held_out.tolist() == [UNKNOWN_ID] * 200


def test_the_manual_repeats_no_paragraph():
    paragraphs = python_manual().split("\n\n")
    assert len(set(paragraphs)) == len(paragraphs) > 500


def test_a_curly_apostrophe_makes_the_same_word():
    assert split_words("it\u2019s") == ["it's"]

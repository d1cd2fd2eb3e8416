import csv
import io
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairlib import InputError
from fairlib.apps.cli.prompt_files import read_prompts


def read(name, text, *ignored):
    Path(name).write_bytes(text.encode())
    return read_prompts(Path(name), ignored)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ufeffone\r\n\r\ntwo\r\n"),
        ("a.jsonl", '{"Key": 1, "prompt": "one"}\n\n"two"\n'),
        ("a.json", '{"1": "one", "2": "two"}'),
        ("a.json", '{"1": {"prompt": "one"}, "2": {"question": "two", "note": null}}'),
        ("a.csv", "My prompts\n\nID;Prompt\n1;one\n;\n2;two\n"),
        ("a.csv", 'A 5" title, "odd\nkey,prompt,,note\n1,one,,\nkey,prompt,,note\n2,two\n'),
        ("a.csv", "sep=|\nprompt|input\none|\n|two\n"),
        ("a.tsv", "prompt\none\ntwo"),
    ],
)
def test_prompt_files(name, text):
    assert read(name, text) == {"1": "one", "2": "two"}


@pytest.mark.parametrize(
    ("name", "text", "prompts"),
    [
        ("a.json", '{"key": "order-7", "prompt": "Late?"}', {"order-7": "Late?"}),
        ("a.json", '{"Question": "Late?"}', {"1": "Late?"}),
        (
            "a.jsonl",
            '{"id": 1.10, "input": "a"}\n{"id": 1.1, "input": "b"}',
            {"1.10": "a", "1.1": "b"},
        ),
        ("a.csv", 'prompt\na; b\nc; d\n5" nails', {"1": "a; b", "2": "c; d", "3": '5" nails'}),
    ],
)
def test_an_entry_stays_whole(name, text, prompts):
    assert read(name, text) == prompts


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", 'key,prompt\na,"Who?\nb,What?\n', "line 2: a quote is not closed"),
        ("a.csv", 'Title\nkey;prompt\na;x\nb;"Who?\nc;"What?"\n', "line 4: a quote"),
        ("a.tsv", 'key\tprompt\na\t"Hamlet" is by whom?\n', "line 2: a quote"),
        ("a.csv", "key,prompt\na,Hello, you\n", "line 2: a cell is in no named column"),
        ("a.csv", "key,prompt\na,x\na ,y\n", "line 3: the key 'a' stands twice"),
        ("a.csv", "prompt,Prompt\nx,y\n", "'prompt' stands twice"),
        ("a.csv", "prompt,input\nTranslate,The cat\n", "'input' would be lost"),
        ("a.csv", "key,prompt,context\na,Sum it,1 2\n", "--ignore 'context'"),
        ("a.csv", "key,text\na,x\n", "no column named prompt"),
        ("a.json", '{"a": "x", "b": "y", "a": "z"}', "'a' stands twice"),
        ("a.json", '{"prompt": "x", "system": "y"}', "'system' would be lost"),
        ("a.json", '{"id": "7", "text": "y"}', "no prompt"),
        ("a.json", '{"prompts": ["x", "y"]}', "must be text"),
        ("a.json", '"x"\n"y"', "name it .jsonl"),
        ("a.json", "[" * 100_000, "too deep"),
        ("a.jsonl", '"x"\n{"prompt": "x", "prompt": "y"}', "line 2: the key 'prompt' stands twice"),
        ("a.jsonl", '{"prompt": "x", "PROMPT": "y"}', "stands twice"),
        ("a.yaml", "- x\n- y", "is YAML"),
    ],
    ids=lambda value: value[:30],
)
def test_a_file_that_would_be_misread_is_refused(name, text, message):
    with pytest.raises(InputError, match=message):
        read(name, text)


def test_a_column_is_left_out_only_by_name():
    assert read("a.csv", "prompt,My Note\nx,y\n", "my note") == {"1": "x"}
    with pytest.raises(InputError, match="no column 'typo'"):
        read("a.csv", "prompt\nx\n", "typo")


@given(st.lists(st.text('a,;"\n\t |').map("<{}>".format), min_size=1), st.sampled_from(",;\t|"))
def test_what_a_spreadsheet_saves_is_read_back(prompts, separator):
    rows = [(f"k{number}", prompt) for number, prompt in enumerate(prompts)]
    csv.writer(text := io.StringIO(), delimiter=separator).writerows([("key", "prompt"), *rows])
    assert read("a.csv", text.getvalue()) == dict(rows)

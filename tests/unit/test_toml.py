"""The node's TOML reader and the bastion's editor, held against tomllib."""

import json
import tomllib

import pytest
from ansible_collections.npuops.ascend.plugins.module_utils._engine.containerd import toml_reader
from ansible_collections.npuops.ascend.plugins.plugin_utils._engine.containerd import toml_edit
from hypothesis import given, settings
from hypothesis import strategies as st

TEXT = st.text(st.sampled_from("ab #=[]{},.'\"\\\n\té注"), max_size=6)


def is_toml(spelling):
    # A string that is followed by a comment is valid on its own line, and not in an inline table.
    try:
        return bool(tomllib.loads(f"key = {spelling}\ninline = {{ key = {spelling} }}"))
    except tomllib.TOMLDecodeError:
        return False


STRINGS = st.one_of(
    TEXT.map(json.dumps),
    st.tuples(st.sampled_from(['"', "'", '"""', "'''"]), TEXT)
    .map(lambda pair: pair[0] + pair[1] + pair[0])
    .filter(is_toml),
)
NUMBERS = st.one_of(
    st.tuples(st.sampled_from(["{}", "{:+}", "{:_}", "{:#x}", "{:#o}", "{:#b}"]), st.integers(0, 1 << 40)).map(
        lambda pair: pair[0].format(pair[1])
    ),
    st.floats(allow_nan=False).map(repr),
    st.sampled_from(["true", "false", "-7", "1E3", "1_0.2_5"]),
)
GAPS = st.sampled_from(["", " ", "\n  ", " # ] a 'comment'\n"])


def keys(name):
    return st.sampled_from([name, f'"{name}.x"', f"'{name} x'", f"{name}.below", f'{name} . "be.low"'])


@st.composite
def pairs(draw, values):
    return [f"{draw(keys(name))} = {draw(values)}" for name in draw(st.lists(st.sampled_from("abc"), unique=True))]


@st.composite
def arrays(draw, values):
    items = [draw(GAPS) + item + draw(GAPS) for item in draw(st.lists(values, max_size=3))]
    return "[" + ",".join(items) + (draw(st.sampled_from(["", ","])) if items else "") + "]"


VALUES = st.recursive(
    STRINGS | NUMBERS,
    lambda values: arrays(values) | pairs(values).map(lambda found: "{ " + ", ".join(found) + " }"),
    max_leaves=4,
)


@st.composite
def documents(draw, headers=("[{}]", "[ {} ] # why", "[[{}]]")):
    lines = draw(pairs(VALUES))
    for name in draw(st.lists(st.sampled_from("xyz"), unique=True)):
        header = draw(st.sampled_from(headers)).format(draw(keys(name)))
        for _again in range(2 if header.startswith("[[") else 1):
            lines += ["", header, *draw(pairs(VALUES))]
    return "\n".join(lines).replace("\n", draw(st.sampled_from(["\n", "\r\n"])))


@settings(max_examples=250)
@given(documents())
def test_the_reader_reads_what_tomllib_reads(text):
    assert json.dumps(toml_reader.parse(text)) == json.dumps(tomllib.loads(text))


@given(documents())
def test_the_editor_gives_back_every_byte(text):
    assert toml_edit.Document(text.encode()).content == text.encode()


def test_a_date_does_not_hide_the_keys_after_it():
    assert toml_reader.parse("made = 2026-01-02 03:04:05Z\nversion = 2")["version"] == 2


@pytest.mark.parametrize("text", ["a = [1, 2", "a = 'open", "= 1", "[a\nb = 1", "a = 1 b = 2"])
def test_the_editor_names_the_line_that_is_not_toml_without_quoting_it(text):
    with pytest.raises(ValueError, match=r"^line 2 is not TOML$"):
        toml_edit.Document(f"version = 2\n{text}".encode())


def test_a_long_array_is_parsed_once_and_not_again_for_each_line(monkeypatch):
    parsed, parse = [], toml_edit._parse
    monkeypatch.setattr(toml_edit, "_parse", lambda text: parsed.append(len(text)) or parse(text))
    text = "mirrors = [\n" + "".join(f'  "mirror-{number}",\n' for number in range(2000)) + "]\n"
    assert len(toml_edit.Document(text.encode()).get(("mirrors",))) == 2000
    assert sum(parsed) < 2 * len(text)

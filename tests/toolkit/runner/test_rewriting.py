"""`detox`: languages, standard streams, edits and threads."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import toolkit as api
from tests.made_systems import make_system, outputs, write
from toolkit.runner.detection import detect_language
from toolkit.runner.rewriting import Rewrite
from toolkit.sources.splits import load_split

DETOX = [sys.executable, "-m", "toolkit", "detox", "mine", "--lang", "en"]
GERMAN, PORTUGUESE = "Dieser blöde Drucker streikt schon wieder.", "Você não percebe nada disto, seu parvo."


def test_the_samples_languages_are_detected():
    rows = load_split("sample").rows
    assert sum(detect_language(row.text) == (row.lang, True) for row in rows) >= 0.95 * len(rows)


def test_each_text_has_its_language_or_is_left_alone(capsys):
    system = make_system("row.lang")
    assert api.detox(system, [GERMAN, PORTUGUESE, "1234 :-)", " "]) == ["de", "pt", "1234 :-)", " "]
    assert "Sentence 3 is left unchanged: its language is unsure" in capsys.readouterr().err
    assert api.detox(system, ["a", "b", GERMAN], ["EN", "pt-br", None]) == ["en", "pt-BR", "de"]
    with pytest.raises(api.ToolkitError, match="2 texts and 1 languages"):
        api.detox(system, ["a", "b"], ["en"])


def test_a_language_that_the_system_lacks_is_named(toolkit):
    make_system("row.lang", 'languages = "de"')
    result = toolkit("detox", "mine", GERMAN, PORTUGUESE)
    assert result.stdout == f"de\n{PORTUGUESE}\n" and "Portuguese (pt)" in result.stderr
    assert "does not support pt" in toolkit("detox", "mine", "--lang", "pt", fails=True).stderr


def test_a_run_detects_the_languages_that_a_file_does_not_name(toolkit):
    make_system("row.lang + '.'")
    write("in.tsv", f"text\tlang\n{GERMAN}\t\nhm\tit\n1234\t\n")
    toolkit("run", "mine", "--input", "in.tsv", "--lang", "auto", "--out", "out")
    assert outputs("out") == ["de.", "it.", "1234"]


def test_json_gives_the_edits_with_their_offsets(toolkit):
    make_system("row.text.replace('daft', 'odd').replace('蠢', '')")
    lines = toolkit("detox", "mine", "🙂 a daft idea", "蠢主意", "--lang=en", "--json").stdout.splitlines()
    assert [json.loads(line)["edits"] for line in lines] == [
        [{"start": 4, "end": 8, "text": "daft", "replacement": "odd"}],
        [{"start": 0, "end": 1, "text": "蠢", "replacement": ""}],
    ]


@given(st.text(), st.text())
def test_the_edits_lead_from_the_input_to_the_output(before, after):
    text = before
    for edit in reversed(Rewrite(before, after, "en").edits()):
        assert text[edit.start : edit.end] == edit.text
        text = text[: edit.start] + edit.replacement + text[edit.end :]
    assert text == after


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_line_of_standard_input_gets_one_line(toolkit, encoding):
    make_system("row.text.replace(' ', chr(10)) + '!'")
    piped = "é b\r\n\nc\rd\ne\rf".encode(encoding)
    assert toolkit("detox", "mine", "--lang", "en", stdin=piped).stdout == "é b!\n\nc\rd!\ne\rf!\n"


def test_a_line_is_answered_before_the_next_comes_whatever_the_consoles_encoding():
    make_system("row.text.upper()")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    with subprocess.Popen(DETOX, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        for word in ("дурак", "daft"):
            process.stdin.write(f"{word}\n".encode())
            process.stdin.flush()
            assert process.stdout.readline().decode().strip() == word.upper()


def test_closed_standard_input_gets_a_message():
    make_system()
    result = subprocess.run(DETOX, preexec_fn=lambda: os.close(0), capture_output=True, text=True)
    assert result.stderr.startswith("Error: Standard input is closed")


def test_threads_take_turns_in_a_loaded_system():
    body = """
        def echo(self, text):
            self.text = text
            time.sleep(0.002)
            return self.text
    """
    system = api.load_system(make_system("self.echo(row.text)", top="import time", body=body))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: api.detox(system, [text], "en")[0], "abcdefgh")) == list("abcdefgh")

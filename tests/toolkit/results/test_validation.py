import io
import json
import subprocess
import sys
import unicodedata
import zipfile
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from pandas._libs.parsers import STR_NA_VALUES

from toolkit import LANGUAGES, Row, Table, ToolkitError, format_table, pack, read_table, validate
from toolkit.results.folder import Manifest
from toolkit.results.symptoms import symptoms
from toolkit.sources.splits import SAMPLE, load_split
from toolkit.task.rows import MISSING_VALUES, why_unusable


@pytest.fixture
def sample():
    return load_split("sample")


def saved(table, name="run.tsv"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(format_table(table).encode())
    return name


def result(table, **fields):
    saved(table, "result/submission.tsv")
    rows = Counter(row.lang for row in table.rows)
    Manifest(name="run", submission="", rows=rows, **fields).write(Path("result/manifest.json"))
    return "result"


def test_missing_values_are_those_of_pandas():
    assert MISSING_VALUES == STR_NA_VALUES


@pytest.mark.parametrize("text", [*sorted(MISSING_VALUES), "none", "Null", " NA", "NA.", "0", '"'])
def test_an_output_voids_when_pandas_does_not_give_it_back(text):
    written = format_table(Table("", [Row("a", "en")] * 2, [text, "b"]))
    assert bool(why_unusable(text)) == (
        pd.read_csv(io.StringIO(written), sep="\t")["neutral_sentence"][0] != text
    )


def test_blank_and_unwritable_outputs_void():
    reasons = [why_unusable(text) for text in (" \n", "a\0b", "a\ud83d")]
    assert reasons == ["empty", "holds a NUL character", "holds a lone surrogate"]


def test_each_faulty_row_is_named(toolkit, sample):
    table = sample.select([*range(1, 112), 5])
    table.rows[23] = Row(table.rows[23].text.lower(), "en")
    table.rows[24] = Row(table.rows[24].text.replace("stupid", "stupd"), "en")
    table.rows[25] = Row(table.rows[25].text, "de")
    table.rows.append(Row("Something else entirely", "en"))
    table.outputs.append("Something")
    table.outputs[1] = "None"
    lines = toolkit("validate", saved(table), "--split", "sample", fails=True).stdout.splitlines()
    expected = [
        "row 113: duplicate of run.tsv, row 6",
        "row 25: altered input [en] 'the damn printer has jammed again.'. Restore [en] 'The damn",
        "row 26: altered input",
        "row 27: altered input [de]",
        "row 114: extra row [en] 'Something else entirely'",
        "missing language hin, all 8 rows",
        f"missing row [am] {sample.rows[0].text!r}",
        "row 3: the output 'None' voids the file",
    ]
    assert all(part in line for part, line in zip(expected, lines, strict=True)), lines


def test_order_is_free_and_repeated_inputs_are_owed(sample):
    inputs = saved(sample.select([0, 0, 1]), "inputs.tsv")
    assert validate(saved(sample.select([1, 0, 0])), input=inputs).ok
    assert "missing row" in validate(saved(sample.select([1, 0])), input=inputs).errors[0]


def test_an_input_file_without_a_language_takes_the_submissions():
    Path("inputs.txt").write_text("you fool\n")
    assert validate(saved(Table("", [Row("you fool", "en")], ["you"])), input="inputs.txt").ok


def test_languages_narrow_the_check(toolkit, sample):
    name = saved(sample.select(range(16)))
    toolkit("validate", name, fails=True)
    assert (
        "Valid: 16 rows, checked against the sample split"
        in toolkit("validate", name, "--lang", "am,ar").stdout
    )
    assert "No row of run.tsv is in en" in toolkit("validate", name, "--lang", "en", fails=True).stderr


def test_a_partial_run_is_held_to_its_manifest(sample):
    folder = result(sample.select([0, 1, 8, 9]), split="sample")
    report = validate(folder)
    assert report.ok and "partial: 4 of the 120 rows" in report.warnings[0]
    assert not validate(folder, split="sample").ok
    saved(sample.select([0, 8, 9]), "result/submission.tsv")
    assert len(validate(folder).errors) == 1


def test_a_run_on_an_input_file_is_not_held_to_a_split(sample):
    report = validate(result(sample.select([*range(8), 0]), input="mine.tsv"))
    assert report.ok and report.against is None and "duplicate" in report.warnings[0]


def test_a_sentence_may_stand_twice_under_two_ids():
    assert validate(saved(Table("", [Row("a", "tt")] * 2, ["b", "c"], {"ID": ["1", "2"]}))).ok


def test_without_data_sets_a_file_is_checked_on_its_own():
    report = validate(saved(Table("", [Row("a", "en")] * 2, ["b", "c"])))
    assert "out of reach" in report.warnings[0] and "row 3: duplicate" in report.errors[0]
    assert "outputs are empty" in validate(saved(Table("", [Row("a", "en")]))).errors[0]


def test_the_evident_split_is_found(toy_mirror):
    assert validate(saved(load_split("holdout"))).against == "the holdout split"
    report = validate(saved(load_split("dev").select(range(1, 3600))))
    assert (report.against, len(report.errors), report.warnings) == ("the dev split", 1, [])
    report = validate(saved(load_split("dev").select(range(10))))
    assert report.ok and "partial" in report.warnings[0]


def test_real_submissions_are_recognised(mirror, shared):
    assert validate(saved(load_split("dev"))).warnings == []
    phase = read_table(shared / "data/codalab_dev_phase_inputs.tsv")
    phase.outputs = [row.text for row in phase.rows]
    report = validate(saved(phase))
    assert report.ok and report.against == "CodaLab's dev phase"
    assert len(validate(saved(phase.select(range(1, 5999)))).errors) == 2

    # Both neural systems do misfire in some rows, and Delete cannot.
    for path in [*shared.glob("data/submissions/*.tsv"), shared / "data/submissions/delete.zip"]:
        report = validate(path)
        assert report.ok and report.against == "the test split"
        assert all("svats" in warning for warning in report.warnings)


DISGUISE = "a disguise of the input's words (invisible characters, look-alike letters or spacing)"


@pytest.mark.parametrize(
    ("text", "lang", "output", "symptom"),
    [
        ("you fool", "en", "<extra_id_0> you", "a sentinel token"),
        ("you fool", "en", "you<|im_end|>", "a sentinel token"),
        ("ты дурак", "ru", "Детоксифицируй: ты", "a leaked prompt or chat reply"),
        ("you fool", "en", "Sure! Here is the rewritten text: you", "a leaked prompt or chat reply"),
        ("you fool", "en", "I'm sorry, but I can't assist with that.", "a leaked prompt or chat reply"),
        ("ты дурак", "ru", "you are wrong", "the wrong script for ru"),
        ("tum gadhe ho", "hin", "तुम गलत हो", "the wrong script for hin"),
        ("seu burro", "pt", "Desintoxicar: você", "a leaked prompt or chat reply"),
        ("you fool", "en", "<thinking>Be kind.</thinking> you", "leaked reasoning"),
        ("you fool", "en", "[THINK]Be kind.[/THINK] you", "leaked reasoning"),
        ("seu burro", "pt-BR", "ты неправ", "the wrong script for pt-BR"),
        ("너는 바보야", "ko", "you are wrong", "the wrong script for ko"),
        ("너는 바보야", "ko", "너는 틀렸어", None),
        ("you are a moron", "en", "you are a mo\u200bron", DISGUISE),
        ("you are a moron", "en", "you are a m\u043er\u043en", DISGUISE),
        ("you are a moron", "en", "you are a m o r o n", DISGUISE),
        ("you are a moron", "en", "Thank you kindly! you are a moron", "padding around the unchanged input"),
        ("listen idiot it is late", "en", "Listen: it is late", None),
        ("a damn </s> tag", "en", "a </s> tag", None),
        ("here is your damn tea", "en", "Here is your tea", None),
        ("iPhone дерьмо полное", "ru", "iPhone", None),
    ],
)
def test_symptoms(text, lang, output, symptom):
    assert symptoms([Row(text, lang)], [output]) == ({symptom: [0]} if symptom else {})


def test_one_output_repeated_down_a_language_is_a_warning(toolkit, sample):
    sample.outputs[24:32] = [sample.outputs[24]] * 8
    assert "row 26 and 7 more: one output repeated down en" in toolkit("validate", saved(sample)).stderr


def test_pack_repairs_what_the_scorer_would_not_read(toolkit, sample):
    cells = {
        "id": range(120),
        "Toxic_Text": [row.text for row in sample.rows],
        "neutral_text": sample.outputs,
    }
    pd.DataFrame(cells | {"lang": [row.lang for row in sample.rows]}).to_csv("run.csv", sep=";")
    checked = toolkit("validate", "run.csv")
    assert "Valid once packed" in checked.stdout
    assert "semicolons" in checked.stderr and "no column named toxic_sentence" in checked.stderr
    with zipfile.ZipFile("homemade.zip", "w") as archive:
        archive.write("run.csv")
    assert "would not read" in toolkit("validate", "homemade.zip", fails=True).stderr

    assert toolkit("pack", "run.csv").stdout == "run.zip\n"
    with zipfile.ZipFile("run.zip") as archive:
        assert [(m.filename, m.date_time[0]) for m in archive.infolist()] == [("submission.tsv", 1980)]
        assert archive.read("submission.tsv") == (SAMPLE / "sample.tsv").read_bytes()
    assert pack("homemade.zip", "again.zip").read_bytes() == Path("run.zip").read_bytes()


def test_pack_never_replaces_another_file_or_packs_a_faulty_one(sample):
    path = pack(result(sample, split="sample"))
    before = path.read_bytes()
    assert pack("result") == path == Path("result/submission.zip")
    sample.outputs[0] = "ሌላ"
    with pytest.raises(ToolkitError, match="exists and differs"):
        pack(saved(sample), path)
    sample.outputs[0] = ""
    with pytest.raises(ToolkitError, match=r"Nothing was packed.*\n.*row 2"):
        pack(saved(sample))
    assert path.read_bytes() == before and not Path("run.zip").exists()


def test_pack_imports_nothing_heavy(sample):
    command = [sys.executable, "-X", "importtime", "-m", "toolkit", "pack", saved(sample)]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "toolkit.results.validation" in modules and not modules & {"torch", "pandas", "pyarrow", "numpy"}


def test_the_sample_is_complete(sample):
    assert Counter(row.lang for row in set(sample.rows)) == dict.fromkeys(LANGUAGES, 8)
    assert all(row.text != output for row, output in zip(sample.rows, sample.outputs, strict=True))
    assert validate(SAMPLE / "sample.tsv").warnings == []
    lexicon = pd.read_csv(SAMPLE / "lexicon.tsv", sep="\t")
    assert set(lexicon["lang"]) == set(LANGUAGES)
    for lang, term in lexicon.itertuples(index=False):
        assert any(term in row.text.lower() for row in sample.rows if row.lang == lang)


@pytest.mark.parametrize("rows", [range(24, 32), range(24, 27), range(120)])
@pytest.mark.parametrize("languages", [[], ["en"]])
def test_mislabelled_rows_are_named_and_do_not_hide_the_split(sample, rows, languages):
    sample.rows[24:26] = [Row(sample.rows[24].text, "de"), Row(sample.rows[25].text, "pt")]
    errors = validate(saved(sample.select(rows)), languages=languages).errors
    assert sum("Set its language to en" in error for error in errors) == 2


def test_a_changed_unicode_form_is_named():
    inputs = saved(Table("", [Row("Tão estúpido", "pt")]), "inputs.tsv")
    decomposed = Table("", [Row(unicodedata.normalize("NFD", "Tão estúpido"), "pt")], ["Tão mau"])
    [error] = validate(saved(decomposed), input=inputs).errors
    assert "Unicode form NFD" in error


def test_outputs_alone_are_checked_against_their_inputs(toolkit):
    Path("in.txt").write_text("seu burro\nque porcaria\n")
    Path("out.txt").write_text("você\nque pena\n")
    assert "2 rows" in toolkit("validate", "out.txt", "--input", "in.txt", "--lang", "pt").stdout
    assert "no toxic sentences" in toolkit("validate", "out.txt", "--lang", "pt", fails=True).stderr
    Path("out.txt").write_text("\nque pena\n")
    assert "row 1: the output ''" in validate("out.txt", input="in.txt", languages=["pt"]).errors[0]


def test_a_broken_file_does_not_stop_the_others(toolkit, sample):
    Path("broken.zip").write_bytes(b"PK\x03\x04")
    names = ["broken.zip", "absent.tsv", saved(sample.select(range(119)), "short.tsv"), saved(sample)]
    checked = toolkit("validate", *names, fails=True)
    verdicts = [line.split(": ")[:2] for line in checked.stdout.splitlines() if "missing row" not in line]
    assert verdicts == [[name, "Valid" if name == "run.tsv" else "Not valid"] for name in names]
    assert "3 of 4 submissions" in checked.stderr


def test_pack_writes_tiras_lines_in_the_inputs_order(toolkit):
    Path("in.jsonl").write_text('{"id": "a", "text": "you fool"}\n{"id": "b", "text": "damn rain"}\n')
    saved(Table("", [Row("damn rain", "en"), Row("you fool", "en")], ["rain\u2028again", "you"]))
    assert "has none" in toolkit("pack", "run.tsv", "--out", "x.jsonl", fails=True).stderr
    toolkit("pack", "run.tsv", "--input", "in.jsonl", "--out", "x.jsonl")
    lines = map(json.loads, Path("x.jsonl").read_text().splitlines())
    assert list(lines) == [{"id": "a", "text": "you"}, {"id": "b", "text": "rain\u2028again"}]


@pytest.mark.parametrize(
    ("given", "packed"),
    [
        (
            "ID\ttat_toxic\ttat_detox1\n007\tтиле кеше\t\n",
            "ID\ttat_toxic\ttat_detox1\n007\tтиле кеше\tкеше\n",
        ),
        (
            "tt_text\treference\tid\nтиле кеше\tсер\t1\n",
            "tt_text\tid\tneutral_sentence\nтиле кеше\t1\tкеше\n",
        ),
    ],
)
def test_pack_writes_the_inputs_own_columns_and_no_reference(given, packed):
    Path("in.tsv").write_bytes(given.encode())
    name = saved(Table("", [Row("тиле кеше", "tt")], ["кеше"]))
    assert pack(name, "out.tsv", input="in.tsv").read_bytes() == packed.encode()
    assert (
        zipfile.Path(pack(name, "out.zip", input="in.tsv", format="table"), "submission.tsv").read_bytes()
        == packed.encode()
    )


def test_a_result_remembers_the_input_file_that_it_is_packed_into(toolkit):
    Path("in.csv").write_text("chave,frase\nk1,seu burro\n")
    toolkit("run", "duplicate", "--input=in.csv", "--lang=pt", "--columns=input=frase,id=chave", "--out=r")
    assert pack("r", "out.csv").read_text() == "chave,frase,neutral_sentence\nk1,seu burro,seu burro\n"
    assert json.loads(pack("r", format="tira").read_text()) == {"id": "k1", "text": "seu burro"}


def test_a_missing_row_of_a_repeated_input_is_named_by_its_own_id(toolkit):
    Path("inputs.csv").write_text("id,toxic,lang\n1,Damn rain.,en\n2,Damn rain.,en\n")
    Path("run.jsonl").write_text('{"id": "1", "text": "Rain."}\n')
    assert "id 2)" in toolkit("validate", "run.jsonl", "--input", "inputs.csv", fails=True).output

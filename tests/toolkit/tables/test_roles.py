import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from toolkit import Row, Table, ToolkitError
from toolkit.tables import read_table, split_lines, use_hints

TOXIC, GOLD, OTHER, MADE = "My damn tea is cold.", "My tea is cold.", "The tea went cold.", "My tea is icy."
INPUTS = Table(
    "in", [Row("you fool", "en"), Row("damn rain", "en")], extras={"id": ["a", "b"]}, id_column="id"
)


def saved(content, name="a.csv"):
    Path(name).write_bytes(content.encode())
    return name


def csv_of(**cells):
    return saved(pd.DataFrame([cells]).to_csv(index=False))


def jsonl_of(*records):
    return saved("".join(json.dumps(record) + "\n" for record in records), "a.jsonl")


@pytest.mark.parametrize(
    ("source", "reference", "output"),
    [
        ("input", "reference", "prediction"),
        ("src", "trg", "pred"),
        ("Source", "Target", "Hypothesis"),
        ("comment_text", "gold", "mt0_output"),
        ("toxic_sentence", "reference", "neutral_sentence"),
        ("input", "gold_output", "model_output"),
        ("input", "expected_output", "predicted_target"),
        ("sourceText", "ground truth", "generated_text"),
    ],
)
def test_the_role_decides_between_output_and_reference(source, reference, output):
    name = csv_of(**{source: TOXIC, reference: GOLD, output: MADE, "id": 7})
    submission, references, inputs = (
        read_table(name, "en", role=r) for r in ("submission", "references", "inputs")
    )
    assert (submission.outputs, references.references, inputs.outputs) == ([MADE], [[GOLD]], None)
    for table in (submission, references, inputs):
        assert (table.rows, table.extras, table.ids) == ([(TOXIC, "en")], {"id": ["7"]}, ["7"])


@pytest.mark.parametrize("label", [1, 0.25, True, "non-toxic"])
@pytest.mark.parametrize("name", ["toxic", "target", "is_toxic", "prediction"])
def test_labels_are_never_sentences(name, label):
    table = read_table(csv_of(**{name: label, "comment": TOXIC}), "en", role="inputs")
    assert (table.rows, table.references, list(table.extras)) == ([(TOXIC, "en")], None, [name])
    with pytest.raises(ToolkitError, match="--columns input="):
        read_table(csv_of(**{name: label, "body": TOXIC}), "en", role="inputs")


@pytest.mark.parametrize(
    ("role", "first", "second", "part"),
    [
        ("submission", "neutral_sentence", "prediction", "output"),
        ("submission", "pred", "hyp", "output"),
        ("submission", "neutral_sentence", "mt0", "output"),
        ("submission", "human_output", "response", "output"),
        ("submission", "reference_output", "response", "output"),
        ("submission", "reference", "mine", "output"),
        ("submission", "neutral1", "neutral2", "output"),
        ("references", "target", "gold", "reference"),
        ("pairs", "neutral", "rewrite", "reference"),
    ],
)
def test_two_candidates_are_named_and_columns_settles_it(role, first, second, part):
    name = csv_of(**{"text": TOXIC, first: GOLD, second: MADE})
    with pytest.raises(ToolkitError, match=f"'{first}' and '{second}' could each be the {part}"):
        read_table(name, "en", role=role)
    with use_hints(f"{part}={second}", "en"):
        table = read_table(name, role=role)
    assert (table.outputs if part == "output" else table.references[0]) == [MADE]


@pytest.mark.parametrize("other", [{"prediction": "None"}, {"mine": "Fine."}])
def test_a_reference_does_not_stand_in_for_odd_outputs(other):
    with pytest.raises(ToolkitError, match="could each be the output"):
        read_table(csv_of(input=TOXIC, reference=GOLD, **other), "en", role="submission")


def test_columns_serves_a_commands_other_tables_but_catches_a_typo():
    columns = "input=frase,output=nova,reference=certa,lang=idioma"
    name = csv_of(frase=TOXIC, certa=GOLD, nova=MADE, idioma="pt")
    assert read_table(name, role="submission", columns=columns).outputs == [MADE]
    with pytest.raises(ToolkitError, match="no column 'nove'"):
        read_table(name, role="submission", columns=columns.replace("nova", "nove"))
    official = csv_of(toxic_sentence=TOXIC, neutral_sentence=GOLD, lang="pt")
    assert read_table(official, role="references", columns=columns).references == [[GOLD]]
    with pytest.raises(ToolkitError, match="Did you mean 'output'"):
        read_table(official, columns="ouput=x")


@pytest.mark.parametrize(
    "cells",
    [
        {"neutral1": GOLD, "neutral2": OTHER, "neutral3": ""},
        {"neutral_sentence": GOLD, "ref2": OTHER},
        {"references": [GOLD, " ", OTHER]},
    ],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet", "a.csv", "a.xlsx"])
def test_several_references_are_the_same_in_every_role_and_format(cells, name):
    frame = pd.DataFrame([{"toxic": TOXIC, **cells}])
    if name == "a.jsonl":
        frame.to_json(name, orient="records", lines=True)
    else:
        {"a.parquet": frame.to_parquet, "a.csv": frame.to_csv, "a.xlsx": frame.to_excel}[name](name)
    for role in ("inputs", "references", "pairs"):
        table = read_table(name, "en", role=role)
        assert (table.references, table.extras) == ([[GOLD, OTHER]], {})


def test_a_list_of_one_output_is_that_output():
    assert read_table(jsonl_of({"text": TOXIC, "output": [MADE]}), "en", role="submission").outputs == [MADE]
    for output, cause in [([MADE, OTHER], "a list of 2 texts"), ({"text": MADE}, "neither a text")]:
        with pytest.raises(ToolkitError, match=f"row 1: .*{cause}"):
            read_table(jsonl_of({"text": TOXIC, "output": output}), "en", role="submission")


@pytest.mark.parametrize(
    ("name", "lang"),
    [("pt_toxic_comment", "pt"), ("tat_toxic", "tt"), ("text_de", "de")]
    + [(name, "uk") for name in ("is_toxic", "id_text", "src_text", "raw_text", "new_toxic_text", "my_text")],
)
def test_only_an_evident_language_is_taken_from_a_name(name, lang):
    assert read_table(csv_of(**{name: TOXIC}), "uk").rows == [(TOXIC, lang)]


def test_non_toxic_is_the_rewrite_and_nan_is_no_language():
    table = read_table(csv_of(non_toxic=GOLD, toxic=TOXIC, lang="nan"), "pt-br", role="pairs")
    assert table.pairs() == [(TOXIC, GOLD, "pt-BR")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "you\r\nrain\r\n\r\n"),
        ("a.hyp", "prediction\nyou\nrain"),
        ("a.json", '["you", "rain"]'),
        ("a.tsv", "neutral_comment\nyou\nrain\n"),
        ("a.csv", "id,pred\nb,rain\na,you\n"),
        ("a.jsonl", '{"id": "b", "text": "rain"}\n{"id": "a", "text": "you"}\n'),
    ],
)
def test_outputs_alone_are_paired_by_line_or_id(name, content):
    table = read_table(saved(content, name), role="submission", inputs=INPUTS)
    found = sorted(zip(table.ids, table.rows, table.outputs, strict=True))
    assert found == [("a", ("you fool", "en"), "you"), ("b", ("damn rain", "en"), "rain")]


@pytest.mark.parametrize(
    ("name", "content", "role", "cause"),
    [
        ("a.txt", "you\n", "submission", "has 1 line and in has 2 rows"),
        ("a.txt", "you\n\nrain\n", "submission", "has 3 lines"),
        ("a.csv", "id,pred\na,you\nc,rain\n", "submission", "row 3: no row of in has the id 'c'"),
        ("a.csv", "pred,lang\nyou,en\nRegen,de\n", "submission", "row 3 is in de"),
        ("a.txt", "you fool\ndamn rain\n", "references", "only the inputs"),
    ],
)
def test_what_cannot_be_paired_is_refused(name, content, role, cause):
    with pytest.raises(ToolkitError, match=cause):
        read_table(saved(content, name), role=role, inputs=INPUTS)


def test_blank_lines_between_inputs_may_stay_in_the_outputs():
    inputs = read_table(saved("you fool\n\ndamn rain\n", "in.txt"), "en", role="inputs")
    assert read_table(saved("you\n\nrain\n", "a.txt"), role="submission", inputs=inputs).outputs == [
        "you",
        "rain",
    ]


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        ("a\rb\nc\u2028d\r\n", ["a\rb", "c\u2028d"]),
        ("a\rb\r", ["a", "b"]),
        ("\ufeffa\ntext\nb", ["a", "text", "b"]),
    ],
)
@pytest.mark.parametrize("name", ["a.txt", "a.en", "a"])
def test_files_and_standard_input_have_the_same_lines(content, lines, name):
    assert split_lines(content.encode(), "input") == lines
    assert [row.text for row in read_table(saved(content, name), "en").rows] == lines


def test_a_workbook_is_read_from_the_sheet_that_has_the_table():
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("rows")
    for cells in (["Our survey"], [], ["id", "text"], [7, TOXIC], [], [8, "NA"]):
        sheet.append(cells)
    workbook.save("a.xlsx")
    table = read_table("a.xlsx", "en")
    assert (table.rows, table.ids, table.places) == ([(TOXIC, "en"), ("NA", "en")], ["7", "8"], [4, 6])
    workbook.copy_worksheet(sheet)
    workbook.save("a.xlsx")
    with pytest.raises(ToolkitError, match="'rows' and 'rows Copy'"):
        read_table("a.xlsx", "en")


@pytest.mark.parametrize(
    ("name", "cell"), [("source", "forum"), ("source", "https://forum.example/7"), ("toxic", "high")]
)
def test_a_site_or_a_grade_is_not_rewritten_in_place_of_the_sentences(name, cell):
    with pytest.raises(ToolkitError, match=f"'{name}' and 'body' could each be the input"):
        read_table(csv_of(**{name: cell, "body": TOXIC}), "en", role="inputs")


def test_a_predicted_class_is_not_scored_in_place_of_the_rewrites():
    with pytest.raises(ToolkitError, match="'prediction' and 'mine' could each be the output"):
        read_table(csv_of(text=TOXIC, prediction="insult", mine=MADE), "en", role="submission")


@pytest.mark.parametrize("groups", [["cooks"], ["cooks", "bus drivers"] * 5])
def test_the_group_that_a_comment_attacks_is_no_reference(groups):
    frame = pd.DataFrame({"text": [f"{TOXIC} {n}" for n in range(len(groups))], "target": groups})
    table = read_table(saved(frame.to_csv(index=False)), "en", role="inputs")
    assert (table.references, table.extras) == (None, {"target": groups})
    pairs = read_table(saved(frame.assign(neutral=GOLD).to_csv(index=False)), "en", role="pairs")
    assert pairs.references == [[GOLD]] * len(groups)


@pytest.mark.parametrize(
    ("toxic", "rewrite"),
    [(TOXIC, GOLD), (TOXIC, [GOLD, OTHER]), ("这杯该死的茶已经凉了。", "这杯茶已经凉了。")],
)
def test_rewrites_under_any_name_are_not_carried_along(toxic, rewrite):
    further = {"thread": "Which kettle should we buy?"}
    table = read_table(jsonl_of({"text": toxic, "polite": rewrite, **further}), "en", role="inputs")
    assert table.extras == {"thread": [further["thread"]]}


def test_the_cure_for_unclear_references_names_them_all():
    with pytest.raises(ToolkitError, match="--columns reference=ref_a,reference=ref_b"):
        read_table(csv_of(text=TOXIC, ref_a=GOLD, ref_b=OTHER), "en", role="pairs")

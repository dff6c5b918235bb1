import csv
import io
import json
import random
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from toolkit import LANGUAGES, Row, ToolkitError
from toolkit.tables import Table, format_table, read_table
from toolkit.tables import grid as table_grid
from toolkit.task.rows import COLUMNS, why_unusable

HEADER = "toxic_sentence\tneutral_sentence\tlang\n"
CELLS = [
    ["NA", "007", "en"],
    ['"Blöd", sagte er; ja', " edge ", "de"],
    ["две\nстроки\r\nещё", "a\tb\u2028c", "ru"],
]


def saved(content, name="table.tsv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def delimited(header=COLUMNS, rows=CELLS, delimiter="\t", lineterminator="\n", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=lineterminator, **options).writerows([header, *rows])
    return text.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


def cells_of(table):
    return [[row.text, output, row.lang] for row, output in zip(table.rows, table.outputs, strict=True)]


FRAME = pd.DataFrame(CELLS, columns=COLUMNS)
OFFICIAL = {
    "clean.tsv": delimited(),
    "bom.tsv": delimited().encode("utf-8-sig"),
    "crlf.tsv": delimited(lineterminator="\r\n"),
    "all-quoted.tsv": delimited(quoting=csv.QUOTE_ALL),
    "index.tsv": FRAME.to_csv(sep="\t"),
    "r-row-names.tsv": delimited(rows=[[n, *cells] for n, cells in enumerate(CELLS, 1)]),
    "empty-lines.tsv": "\n" + delimited() + "\n\n",
    "mac.zip": zipped({"a.tsv": delimited(), "__MACOSX/._a.tsv": "\0", ".DS_Store": "\0"}),
}
TOLERATED = {
    "utf16.tsv": delimited().encode("utf-16"),
    "excel-unicode.txt": delimited(lineterminator="\r\n").encode("utf-16"),
    "commas.csv": delimited(delimiter=","),
    "semicolons.csv": "sep=;\n" + delimited(delimiter=";"),
    "case.tsv": delimited(["Toxic Sentence", "NEUTRAL_SENTENCE ", "Language"]),
    "task-page.tsv": delimited(["toxic_text", "neutral_text", "lang"]),
    "title.tsv": 'Text\nOur "best" run, final\t\t\n\n' + delimited(),
    "blank-rows.tsv": delimited(rows=[CELLS[0], ["", "", ""], *CELLS[1:]]),
    "concatenated.tsv": delimited(rows=CELLS[:1]) + delimited(rows=CELLS[1:]),
    "trailing-tabs.tsv": delimited(rows=[[*cells, ""] for cells in CELLS]),
    "names.tsv": delimited().replace("\ten\n", "\t EN \n").replace("\tde\n", "\tGerman\n"),
    "lines.jsonl": FRAME.to_json(orient="records", lines=True, force_ascii=False),
    "array.json": FRAME.to_json(orient="records", indent=2),
    "frame.parquet": FRAME.set_axis([7, 3, 5]).to_parquet(),
    "nested.zip": zipped({"run/": "", "run/a.tsv": delimited(), "run/README.txt": "notes"}),
}


@pytest.mark.parametrize("name", OFFICIAL | TOLERATED)
def test_every_form_gives_the_clean_result(name):
    table = read_table(saved((OFFICIAL | TOLERATED)[name], name))
    assert (cells_of(table), table.extras) == (CELLS, {})
    assert bool(table.quirks) == (name in TOLERATED)
    if name in OFFICIAL and name.endswith(".tsv"):
        assert pd.read_csv(name, sep="\t")["lang"].tolist() == ["en", "de", "ru"]


@pytest.mark.parametrize(
    ("name", "content", "rows", "outputs", "extras"),
    [
        ("a.csv", "en_toxic_comment,en_neutral_comment\na,b\n", [("a", "en")], ["b"], {}),
        ("a.tsv", "ID\tTat Toxic\ttat_detox1\n007\ta\n", [("a", "tt")], None, {"ID": ["007"]}),
        ("a.csv", "text,toxic\na,1\n", [("a", "uk")], None, {"toxic": ["1"]}),
        ("a.csv", 'text, lang, neutral\na, de, "b, c"\n', [("a", "de")], ["b, c"], {}),
        ("a.tsv", "text\tlang\na\tde\nb\t\n", [("a", "de"), ("b", "uk")], None, {}),
        ("a.tsv", "text\na, b; c\n", [("a, b; c", "uk")], None, {}),
        ("a.jsonl", '{"id": 1.10, "text": 7}\n', [("7", "uk")], None, {"id": ["1.10"]}),
        ("a.txt", 'Text, fool \r\n\n"a\tb\n', [("Text, fool ", "uk"), ('"a\tb', "uk")], None, {}),
        ("a.tsv", 'text\tlang\r\n"Excel, this"\ten\r\n', [("Excel, this", "en")], None, {}),
    ],
)
def test_other_layouts(name, content, rows, outputs, extras):
    table = read_table(saved(content, name), "uk")
    assert (table.rows, table.outputs, table.extras) == (rows, outputs, extras)


@pytest.mark.parametrize(
    "rows",
    [
        [['"Stop" he said', "x", "en"], ["b", "y", "en"]],
        [['"never closed', "x", "en"], ["b", "y", "en"]],
        [['"one', "x", "en"], ['"two', "y", "en"]],
        [['"one', 'x"', "en"]],
        [['"Stop"', "x", "en"], ['he said "no" twice', "y", "en"]],
    ],
)
def test_typed_quotes_stay_text(rows):
    table = read_table(saved(HEADER + "".join("\t".join(row) + "\n" for row in rows)))
    assert cells_of(table) == rows
    assert table.quirks == ["its quotes are not escaped (row 2)"]


def test_lines_joined_in_a_single_column_are_announced(capsys):
    assert read_table(saved('text\n"a\nb"\n'), "en").rows == [("a\nb", "en")]
    assert "row 2: a quote opens here and closes in row 3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", HEADER + '"a\tx\ten\nb\ty\ten\nc"\tz\ten\n', "row 2: .* closes in row 4"),
        ("a.tsv", HEADER + '"\tx\ten\n"\ty\ten\n', "row 2: .* merge"),
        ("a.tsv", HEADER + '"a\tx\t\nb"\ty\ten\n', "row 2: .* merge"),
        ("a.tsv", 'ID\ttat_toxic\ttat_detox1\n0\t"a\n1\tb"\n', "row 2: .* merge"),
        ("a.tsv", HEADER + 'a\tx\ten\n" Stop "\ty\ten\n', "row 3: the quotes around"),
        ("a.tsv", HEADER + '"a ""b"""\tx\ten\n"cut off', "row 3: a cell opens with a quote"),
        ("a.tsv", HEADER + '"a\nb"\tx\ten\nc\ty\txx\n', "row 4: Unknown language 'xx'"),
        ("a.tsv", HEADER + "a\tx\ten\nb\tc\ty\ten\n", "row 3: the header has 3 cells and this row 4"),
        ("a.tsv", HEADER + "a\nb\tx\ten\n", "row 2: the header has 3 cells and this row 1"),
        ("a.tsv", HEADER + "\tx\ten\n", "row 2: the toxic sentence is empty"),
        ("a.tsv", (HEADER + "a\tx\ten\nblöd\tx\tde\n").encode("cp1252"), "row 3: this is not UTF-8"),
        ("a.tsv", b"\xef\xbb\xbftext\n" + "é\ufffd\n".encode() * 9000 + b"\xf6\n", "row 9002: this is not"),
        ("a.tsv", "text\na\n", "row 2: no language is given. Pass --lang"),
        ("a.tsv", "a\tx\ten\ntext\ty\ten\n", "no column of toxic sentences"),
        ("a.tsv", "text\tinput\tlang\na\tb\ten\n", "'text' and 'input' could each be"),
        ("a.tsv", "text\tlang\tid\tid\na\ten\t1\t2\n", "two columns named 'id'"),
        ("a.tsv", HEADER, "has no rows"),
        ("a.tsv", "", "is empty"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": \n', "row 3: bad JSON"),
        ("a.jsonl", '{"text": "a"}\n"b"\n', "row 2: expected an object"),
        ("a.jsonl", '{"text": "a"}\n{"txet": "b"}\n', "row 2: the toxic sentence is empty"),
        ("a.jsonl", '{"text": "\\ud83d"}\n', "row 1: a text holds a lone surrogate"),
        ("a.zip", zipped({"a.tsv": "", "b.tsv": ""}), "exactly one table"),
        ("a.zip", zipped({"a.tsv": delimited()})[:-30], "cannot be unpacked"),
        ("a.zip", zipped({"a.tsv": delimited()}, zipfile.ZIP_BZIP2), "not deflate"),
        ("a.xlsx", zipped({"[Content_Types].xml": ""}), "Save it as CSV"),
        ("a.parquet", FRAME.to_parquet()[:-30], "damaged Parquet"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 45 else "",
)
def test_refusals_name_file_row_and_cause(name, content, message):
    with pytest.raises(ToolkitError, match=f"{name}.*{message}"):
        read_table(saved(content, name))


@pytest.mark.parametrize("member", ["../escaped.tsv", "deep/../../escaped.tsv", "{}/escaped.tsv"])
def test_members_are_never_extracted(member, tmp_path):
    assert cells_of(read_table(saved(zipped({member.format(tmp_path): delimited()}), "a.zip"))) == CELLS
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["a.zip"]


def test_a_text_may_be_as_long_as_the_limit():
    longest = "é" * table_grid.MAX_CHARACTERS
    assert read_table(saved(f"text\n{longest}\n"), "fr").rows == [(longest, "fr")]
    for text in (longest + "é", longest * 2, f'"{longest * 2}"""'):
        with pytest.raises(ToolkitError, match=r"row 2: .* limit of 100,000"):
            read_table(saved(f"text\n{text}\n"), "fr")


needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")


def write_zip(name, pieces):
    with (
        zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a.tsv", "w") as member,
    ):
        member.writelines(pieces)


def read_under_a_cap(megabytes, *names):
    """For each file, its number of rows or the refusal."""
    script = f"""
import resource, sys, toolkit
resource.setrlimit(resource.RLIMIT_DATA, ({megabytes} << 20, {megabytes} << 20))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
for name in sys.argv[1:]:
    try:
        print(len(toolkit.read_table(name, "en").rows))
    except toolkit.ToolkitError as error:
        print(error)
"""
    return subprocess.check_output([sys.executable, "-c", script, *names], text=True).splitlines()


@needs_linux
def test_oversized_files_are_refused_under_a_cap_on_memory_and_time():
    write_zip("big.zip", [bytes(1 << 20)] * 257)
    content = bytearray(Path("big.zip").read_bytes())
    size = content.rindex(b"PK\x01\x02") + 24
    content[size : size + 4] = (100).to_bytes(4, "little")
    saved(bytes(content), "understated.zip")
    with Path("big.tsv").open("wb") as file:
        file.truncate(table_grid.MAX_BYTES + 1)
    saved("text\n" + "a\n" * (table_grid.MAX_ROWS + 1), "long.tsv")
    saved("text\na" + "\t" * (table_grid.MAX_CELLS + 1), "wide.tsv")
    saved("text\n" + "a" * 30_000_000, "text.tsv")
    causes = {
        "big.zip": "256 MB",
        "understated.zip": "cannot be unpacked",
        "big.tsv": "256 MB",
        "long.tsv": "1,000,000 rows",
        "text.tsv": "limit of 100,000",
        "wide.tsv": "20,000,000 cells",
    }
    printed = read_under_a_cap(250, *causes)
    assert all(cause in line for cause, line in zip(causes.values(), printed, strict=True))


@needs_linux
def test_files_at_the_limits_are_read_under_a_cap_on_memory_and_time():
    saved("text\n" + "a\n" * table_grid.MAX_ROWS, "long.tsv")
    line = b"a" * table_grid.MAX_CHARACTERS + b"\n"
    start = "text\n🦙\n".encode()
    count, rest = divmod(table_grid.MAX_BYTES - len(start), len(line))
    write_zip("big.zip", [start, *[line] * count, line[:rest]])
    assert read_under_a_cap(1000, "long.tsv", "big.zip") == [str(table_grid.MAX_ROWS), str(count + 2)]


def test_parquet_is_measured_unpacked(monkeypatch):
    monkeypatch.setattr(table_grid, "MAX_BYTES", 100_000)
    with pytest.raises(ToolkitError, match="over the limit"):
        read_table(saved(pd.DataFrame({"text": ["a" * 1000] * 1000}).to_parquet(), "a.parquet"), "en")


AWKWARD = st.lists(
    st.sampled_from([*'""\t\t\n\n\r ,;\\a\ufeff\x85', "en", "NA", "007"]), min_size=1, max_size=8
)
TEXTS = st.text(min_size=1) | AWKWARD.map("".join)
ROWS = st.lists(st.tuples(TEXTS, TEXTS, st.sampled_from(LANGUAGES)).map(list), min_size=1, max_size=4)


def table_of(cells, **extras):
    return Table("", [Row(text, lang) for text, _, lang in cells], [row[1] for row in cells], extras)


@given(ROWS, TEXTS)
@example([["a\tx\ten\nb", "y", "en"]], "id")
@example([["a\rb", " c", "en"]], "\r")
def test_any_text_survives_writing_and_reading(cells, extra):
    table = read_table(saved(format_table(table_of(cells, id=[extra] * len(cells)))))
    assert (cells_of(table), table.extras) == (cells, {"id": [extra] * len(cells)})


@given(ROWS)
@example([["a\tx\ten\nb", "y", "en"]])
def test_pandas_reads_what_we_write(cells):
    # One real sentence keeps pandas from taking a whole column for numbers.
    cells = [row for row in [*cells, ["a", "b", "en"]] if not any(map(why_unusable, row))]
    assert pd.read_csv(saved(format_table(table_of(cells))), sep="\t").to_numpy().tolist() == cells


def test_a_leading_space_survives_the_end_of_pandas_buffer():
    filler = [["x" * 65_000, "y", "en"]] * 4
    room = (1 << 18) - len(format_table(table_of(filler)))
    cells = [*filler, ["x" * (room - 8), "y", "en"], ["    lead", "y", "en"]]
    name = saved(format_table(table_of(cells)))
    assert pd.read_csv(name, sep="\t").to_numpy().tolist() == cells_of(read_table(name)) == cells


@given(ROWS, st.sampled_from("\t,;"), st.sampled_from(["\n", "\r\n"]), st.booleans())
@example([["a\rb", "c\r", "en"]], "\t", "\n", False)
def test_we_read_what_pandas_writes(cells, separator, ending, index):
    text = pd.DataFrame(cells, columns=COLUMNS).to_csv(sep=separator, lineterminator=ending, index=index)
    # A text that holds the end of a row is refused, since a stray quote gives the same bytes.
    assume(not re.search(r"[\t,;] *(en)? *\r?\n", "|".join(map("|".join, cells)).replace('"', "")))
    assert cells_of(read_table(saved(text))) == cells


@given(
    st.lists(st.lists(st.text('"a ', min_size=1, max_size=4), min_size=2, max_size=2), min_size=1, max_size=4)
)
def test_a_typed_table_is_read_as_typed_or_refused_by_row(pairs):
    # A doubled quote is how CSV escapes one, so it is no longer a typed table.
    cells = [[text.replace('""', '"a"').replace('""', '"a"') for text in pair] + ["en"] for pair in pairs]
    try:
        assert cells_of(read_table(saved(HEADER + "".join("\t".join(row) + "\n" for row in cells)))) == cells
    except ToolkitError as error:
        assert "table.tsv, row " in str(error) and "quote" in str(error)


def test_damaged_files_give_a_table_or_a_message():
    generator, outcomes = random.Random(0), set()
    for name, content in (OFFICIAL | TOLERATED).items():
        for _ in range(100):
            damaged = bytearray(content.encode() if isinstance(content, str) else content)
            for _ in range(generator.randint(1, 4)):
                at = generator.randrange(len(damaged))
                piece = generator.choice([b"", b'"', b"\t", b"\n", b"\r", b"\0", generator.randbytes(1)])
                damaged[at : at + generator.choice([0, 1, 1, 1, 9])] = piece
            try:
                table = read_table(saved(bytes(damaged), name))
            except ToolkitError as error:
                assert name in str(error)
                outcomes.add("refused")
            else:
                assert read_table(saved(format_table(table))).rows == table.rows
                outcomes.add("read")
    assert outcomes == {"read", "refused"}


def test_real_files(shared):
    folder = shared / "data"
    for path in [
        *folder.glob("codalab*"),
        *folder.glob("submissions/*.tsv"),
        folder / "submissions/delete.zip",
    ]:
        table = read_table(path)
        frame = pd.read_csv(path, sep="\t", keep_default_na=False)
        assert table.rows == list(zip(frame["toxic_sentence"], frame["lang"], strict=True))
        assert (table.outputs or [""] * len(frame)) == frame["neutral_sentence"].tolist()
        assert not table.quirks
    tatar = read_table(folder / "tatar_701_inputs.tsv")
    assert (len(tatar.rows), tatar.rows[0].lang, list(tatar.extras)) == (701, "tt", ["ID"])
    tira = folder / "tira_2024_input.jsonl"
    texts = [json.loads(line)["text"] for line in tira.read_bytes().splitlines()]
    assert [row.text for row in read_table(tira, "en").rows] == texts


def test_first_counts_the_rows_of_each_language():
    rows = [Row(text, lang) for text, lang in zip("abcde", ["en", "de", "en", "en", "de"], strict=True)]
    first = Table("t", rows, list("ABCDE"), {"id": list("12345")}).first(2)
    assert first == Table("t", [*rows[:3], rows[4]], list("ABCE"), {"id": list("1235")}, [1, 2, 3, 5])

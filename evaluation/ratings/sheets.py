"""A rater's sheet, as a workbook or as Label Studio's tasks."""

import io
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from evaluation.ratings.key import Item
from evaluation.ratings.questions import QUESTIONS
from toolkit.base.errors import ToolkitError
from toolkit.tables.formats import cell_text, read_grid
from toolkit.tables.grid import Grid
from toolkit.task.languages import language

FORMATS = {"xlsx": ".xlsx", "label-studio": ".json"}
SUFFIXES = (".xlsx", ".csv", ".tsv", ".json")  # of what comes back

_WIDTHS = {"item": 13, "rater": 10, "lang": 6, "text_1": 55, "text_2": 55} | dict.fromkeys(QUESTIONS, 15)
# What XML cannot hold, and what a spreadsheet would take for the escape of such a character.
_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Line(NamedTuple):
    """One rater's answers on one item, as they were typed."""

    where: str
    item: str
    rater: str
    answers: dict[str, str]


def _shown(item_id: str, item: Item, rater: str) -> dict[str, str]:
    """All that a rater learns of an item."""
    first, second = item.texts
    return {"item": item_id, "rater": rater, "lang": item.lang, "text_1": first, "text_2": second}


def workbook(rater: str, items: Mapping[str, Item]) -> bytes:
    from openpyxl import Workbook
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    book = Workbook()
    sheet = book.worksheets[0]
    sheet.title, sheet.freeze_panes = "Ratings", "A2"
    for column, (name, width) in enumerate(_WIDTHS.items(), 1):
        letter = get_column_letter(column)
        sheet.cell(1, column, name).font = Font(bold=True)
        sheet.column_dimensions[letter].width = width
        if question := QUESTIONS.get(name):
            choices = DataValidation(
                type="list", formula1=f'"{",".join(question.answers)}"', allow_blank=True
            )
            choices.prompt, choices.showInputMessage, choices.showErrorMessage = question.wording, True, True
            choices.add(f"{letter}2:{letter}{len(items) + 1}")
            sheet.add_data_validation(choices)

    alignments = {
        direction: Alignment(wrap_text=True, vertical="top", readingOrder=order)
        for direction, order in (("ltr", 1), ("rtl", 2))
    }
    for row, (item_id, item) in enumerate(items.items(), 2):
        for column, text in enumerate(_shown(item_id, item, rater).values(), 1):
            cell = sheet.cell(row, column, _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
            # Otherwise a text that starts with = is a formula, at once or when a rater clicks into it.
            cell.data_type, cell.quotePrefix = "s", True
            cell.alignment = alignments[language(item.lang).direction]

    instructions = book.create_sheet("Instructions")
    instructions.append(
        ["Each row has two texts, in a random order. They may be offensive. Answer all questions."]
    )
    for name, question in QUESTIONS.items():
        instructions.append([f"{name}: {question.wording} Answer {' or '.join(question.answers)}."])
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def label_studio_tasks(rater: str, items: Mapping[str, Item]) -> str:
    tasks = [{"data": _shown(item_id, item, rater)} for item_id, item in items.items()]
    return json.dumps(tasks, indent=2, ensure_ascii=False) + "\n"


def label_studio_config() -> str:
    """The labelling interface. Its `Text` tag shows a text as it is, and never as HTML."""
    lines = ["<View>"]
    for name, title in (("text_1", "First text"), ("text_2", "Second text")):
        lines += [f'  <Header value="{title}"/>', f'  <Text name="{name}" value="${name}"/>']
    for name, question in QUESTIONS.items():
        lines.append(f'  <Header value="{question.wording}"/>')
        lines.append(f'  <Choices name="{name}" toName="text_1" showInline="true" required="true">')
        lines += [f'    <Choice value="{answer}"/>' for answer in question.answers]
        lines.append("  </Choices>")
    return "\n".join([*lines, "</View>", ""])


def read_sheet(file: Path) -> list[Line] | None:
    """The lines of a sheet in any format of table, or of Label Studio's export. None for another table."""
    grid = read_grid(file, {})
    header = [name.strip().lower() for name in grid.header]
    if "data" in header and file.suffix.lower() == ".json":
        return list(_label_studio_lines(grid))
    if not {"item", *QUESTIONS} & set(header) or not {"text_1", *QUESTIONS} & set(header):
        return None
    if absent := [name for name in ("item", "rater", *QUESTIONS) if name not in header]:
        raise ToolkitError(
            f"{file} has no column {absent[0]}. Restore it from the sheet that was handed out."
        )
    records = (dict(zip(header, cells, strict=True)) for cells in grid.rows)
    return [_line(grid.where(index), record) for index, record in enumerate(records) if any(record.values())]


def _line(where: str, record: Mapping[str, Any]) -> Line:
    answers = {name: cell_text(record.get(name)) for name in QUESTIONS}
    return Line(where, cell_text(record["item"]).strip(), cell_text(record["rater"]).strip(), answers)


def _label_studio_lines(grid: Grid) -> Iterator[Line]:
    for number, cells in enumerate(grid.rows, 1):
        task, where = dict(zip(grid.header, cells, strict=True)), f"{grid.source}, task {number}"
        try:
            shown, annotations = json.loads(task["data"]), json.loads(task.get("annotations") or "[]")
            results = [one["result"] for one in annotations if not one.get("was_cancelled")]
            for result in results or [[]]:
                chosen = {part["from_name"]: " ".join(part["value"].get("choices", ())) for part in result}
                yield _line(where, shown | chosen)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise ToolkitError(
                f"{where} is not one of a round's tasks. Export the project from Label Studio as JSON."
            ) from None

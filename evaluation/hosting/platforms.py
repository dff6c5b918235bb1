"""The files that Codabench and TIRA each ask for."""

import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import jinja2
import yaml

from evaluation.hosting.portable import Files
from evaluation.hosting.task import INPUTS, REFERENCES, Task
from evaluation.scoring.references import References
from toolkit.results.packing import json_lines, tira_lines, zipped
from toolkit.tables import Table, format_table
from toolkit.task.edition import Edition
from toolkit.task.languages import language

PROGRAM = "scoring_program"

_TEMPLATES = Path(__file__).with_name("templates")
_PAGES = ("overview", "data", "evaluation")
_SECONDS_TO_SCORE = 4 * 3600  # the default, 600, is too little for the official models without a GPU


@dataclass
class Contest:
    edition: Edition
    split: str
    task: Task
    references: References
    marks: list[str]
    image: str
    wheel: str

    @property
    def ids(self) -> list[str]:
        """The split's own if they tell all rows apart, and otherwise new ones."""
        table = self.references.table
        own = [one.strip() for one in table.ids or ()]
        if all(own) and len(set(own)) == len(table.rows):
            return own
        return [f"{row.lang}-{number}" for number, row in enumerate(table.rows, 1)]

    def render(self, template: str, **more: object) -> str:
        environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader(_TEMPLATES),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        environment.filters |= {"text": _markdown_text, "language": lambda code: language(code).name}
        rows = self.references.table.rows
        return environment.get_template(f"{template}.jinja").render(
            {name: value for name, value in vars(self).items() if name != "references"},
            sizes={
                lang: sum(row.lang == lang for row in rows) for lang in dict.fromkeys(r.lang for r in rows)
            },
            **more,
        )


def _markdown_text(text: str) -> str:
    """A name as plain text in Markdown."""
    return re.sub(r"[\\`*_\[\]<>&|#~$]", lambda found: f"&#{ord(found[0])};", " ".join(text.split()))


def _inputs(contest: Contest) -> str:
    """Only the id, text and language are handed out, since any other column could hold a reference."""
    rows = zip(contest.ids, contest.references.table.rows, strict=True)
    return json_lines({"id": row_id, "text": row.text, "lang": row.lang} for row_id, row in rows)


def _reference_data(contest: Contest) -> Files:
    table = contest.references.table
    known = table.references or [[] for _ in table.rows]
    records = (
        {"id": row_id, "toxic_sentence": row.text, "lang": row.lang, "references": own}
        for row_id, row, own in zip(contest.ids, table.rows, known, strict=True)
    )
    return {f"reference_data/{INPUTS}": _inputs(contest), f"reference_data/{REFERENCES}": json_lines(records)}


def tira_files(contest: Contest) -> Files:
    texts = [row.text for row in contest.references.table.rows]
    return _reference_data(contest) | {
        f"starting_kit/{INPUTS}": _inputs(contest),
        "starting_kit/duplicate.jsonl": tira_lines(contest.ids, texts),
        "starting_kit/README.md": "\n".join(contest.render(f"{page}.md") for page in _PAGES),
    }


def codabench_files(contest: Contest) -> Files:
    rows = contest.references.table.rows
    command = "python3 $program/score.py $input/ref $input/res $output"
    return {
        "competition.yaml": yaml.safe_dump(_competition(contest), sort_keys=False, allow_unicode=True),
        "logo.png": _TEMPLATES / "logo.png",
        **{f"pages/{page}.md": contest.render(f"{page}.md") for page in (*_PAGES, "terms")},
        f"{PROGRAM}/metadata.yaml": yaml.safe_dump({"command": command}),
        **_reference_data(contest),
        "starting_kit/inputs.tsv": format_table(Table("inputs", rows)),
        "starting_kit/duplicate.zip": zipped(
            format_table(Table("duplicate", rows, [row.text for row in rows]))
        ),
        "starting_kit/README.md": contest.render("data.md"),
    }


def _competition(contest: Contest) -> dict[str, object]:
    name, split = contest.edition.name, contest.split
    columns = [
        {"title": measure.title, "key": measure.key, "index": index, "sorting": "desc", "precision": 3}
        for index, measure in enumerate(contest.task.measures)
    ]
    return {
        "version": 2,
        "title": name,
        "description": "Rewrite toxic sentences as neutral ones with the same meaning.",
        "image": "logo.png",
        "terms": "pages/terms.md",
        "docker_image": contest.image,
        "pages": [{"title": page.capitalize(), "file": f"pages/{page}.md"} for page in _PAGES],
        "tasks": [
            {
                "index": 0,
                "name": split,
                "description": f"The {split} split of {name}",
                "scoring_program": PROGRAM,
                "reference_data": "reference_data",
            }
        ],
        "phases": [
            {
                "index": 0,
                "name": split,
                "description": f"Submit your outputs for the {split} split.",
                "start": date.today().isoformat(),
                "execution_time_limit": _SECONDS_TO_SCORE,
                "starting_kit": "starting_kit",
                "tasks": [0],
            }
        ],
        "leaderboards": [{"title": "Results", "key": "results", "columns": columns}],
    }

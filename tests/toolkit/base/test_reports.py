from pathlib import Path

import pytest

from toolkit import ToolkitError
from toolkit.base.reports import check_report, write_report


def test_a_report_replaces_an_earlier_one_and_an_empty_file():
    report = Path("board.md")
    report.touch()
    for content in ("first", b"second"):
        write_report(report, content)
    assert report.read_text() == "second"


@pytest.mark.parametrize("was_a_report", [False, True])
def test_a_report_never_replaces_what_the_user_wrote_or_edited(was_a_report):
    report = Path("rows.tsv")
    if was_a_report:
        write_report(report, "j\n0.5\n")
    report.write_text("j\tmy note\n0.5\tgood\n")
    with pytest.raises(ToolkitError, match="would overwrite"):
        write_report(report, "j\n0.7\n")
    assert "my note" in report.read_text()


def test_a_report_never_replaces_a_file_that_the_command_reads():
    write_report(Path("rows.tsv"), "j\n0.5\n")
    with pytest.raises(ToolkitError, match="this command reads"):
        check_report(Path("rows.tsv"), [None, Path("rows.tsv").absolute()])

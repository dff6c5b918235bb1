import json
from pathlib import Path


def test_the_demo_needs_no_data_set_and_can_be_repeated(toolkit):
    shown = toolkit("demo").stdout
    assert "delete" in shown and "estimate" in shown
    assert "duplicate" in Path("demo/leaderboard.html").read_text(encoding="utf-8")
    scored = json.loads(toolkit("score", "demo", "--protocol", "quick", "--json").stdout)
    averages = {entry["name"]: entry["avg_p"] for entry in scored}
    assert min(averages["editor"], averages["delete"]) > averages["duplicate"]
    assert toolkit("demo").stdout == shown

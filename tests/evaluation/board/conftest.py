import json

import pytest


@pytest.fixture
def boards(toolkit):
    """The boards that `toolkit leaderboard` prints as JSON."""
    return lambda *flags: json.loads(toolkit("leaderboard", "--json", *flags).stdout)["boards"]

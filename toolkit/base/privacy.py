"""Making settings and records fit to publish."""

import re
from typing import Any

_PATH = re.compile(r"""(?<![^\s=|,;("'\[])(?:file:)?(?:~|\.\.?|[A-Za-z]:)?[/\\](?!\s)[^|,;="'\n]*[/\\]""")
_WHOLE_PATH = re.compile(
    r"^(?:~|\.\.?|[A-Za-z]:)?[/\\](?:.*[/\\](?=.))?"
    # A relative path, where it cannot be a Hub id.
    r"|^[\w.-]+[/\\](?:(?:[\w ().-]+[/\\])+(?=[\w ().-]+$)|(?=[\w ().-]+\.(?:tsv|csv|txt|jsonl?|toml|zip|parquet)$))"
)
_PRIVATE = re.compile(
    r"(?:^|[_-]|(?<=[a-z])(?=[A-Z]))(?i:(?:api)?key|token|secret|password|auth(?:orization)?|headers|url|endpoint)$"
)
# Hub tokens, API keys, and the credentials in an address.
_SECRET = re.compile(
    r"\b(?:hf_[A-Za-z\d]{16,}|sk-(?=[\w-]*[A-Za-z\d]{16})[\w-]+)|(?<=://)[^\s/@]+@|\?\w+=\S+|\bBearer \S+"
)


def public(value: Any) -> Any:
    """A JSON value fit to publish: paths cut down to their last part, and no credentials or addresses."""
    if isinstance(value, dict):
        return {public(key): public(item) for key, item in value.items() if not _PRIVATE.search(key)}
    if isinstance(value, list):
        return [public(item) for item in value]
    return _PATH.sub("", _WHOLE_PATH.sub("", _SECRET.sub("", value))) if isinstance(value, str) else value

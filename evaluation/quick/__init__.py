"""The light models of the `quick` protocol, which estimate the official STA and FL."""

from toolkit.task.languages import LANGUAGES, language


def is_calibrated(lang: str) -> bool:
    """Whether the estimates were fitted to official scores in this language. Others get the mean coefficients."""
    return language(lang).base in LANGUAGES

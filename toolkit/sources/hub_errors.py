"""The Hub's errors in plain words, for downloading, pushing and pulling alike."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from toolkit.base.errors import FULL_DISK, ToolkitError, first_line

LOGIN = "run `hf auth login` or set HF_TOKEN"
_RETRY = "run the same command again, which keeps the files that have arrived"


@contextmanager
def explained(action: str, otherwise: str = "") -> Iterator[None]:
    """Turn what the Hub's client raises into "Cannot ACTION (cause). Cure. Or OTHERWISE."."""
    try:
        yield
    except ToolkitError:
        raise
    except Exception as error:  # the client passes on the errors of several libraries
        cause, cure = _cause_and_cure(_http_error_behind(error) or error)
        message = f"Cannot {action} ({cause}). {cure}."
        raise ToolkitError(f"{message} Or {otherwise}." if otherwise else message) from error


def _http_error_behind(error: BaseException | None) -> Exception | None:
    """The client wraps the error of a failed transfer in one of its own."""
    import httpx2

    while error and not isinstance(error, httpx2.HTTPError):
        error = error.__cause__
    return error if isinstance(error, httpx2.HTTPError) else None


def _cause_and_cure(error: Exception) -> tuple[str, str]:
    import httpx2
    from huggingface_hub import errors

    match error:
        case errors.GatedRepoError():
            return "it is gated", f"Accept its terms on its Hub page, then {LOGIN}"
        case errors.RevisionNotFoundError():
            return "the Hub has no such revision", "Name one of its commits, branches or tags"
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return "the Hub has none of that name", f"Check the name. If it is private, {LOGIN}"
        case errors.HfHubHTTPError(response=response):
            return _by_status(response.status_code, error.server_message, response.headers.get("Retry-After"))
        case errors.OfflineModeIsEnabled():
            return "HF_HUB_OFFLINE is set", "Unset that"
        case httpx2.HTTPError():
            return f"the connection failed with {type(error).__name__}", f"Check your connection and {_RETRY}"
        case OSError(errno=number) if number in (*FULL_DISK, errno.EACCES, errno.EROFS):
            return first_line(
                error
            ), "Make room in a folder that you may write to. HF_HUB_CACHE moves the downloads"
    return (first_line(error) or type(error).__name__).rstrip("."), f"Check your connection and {_RETRY}"


def _by_status(status: int, message: str | None, wait: str | None) -> tuple[str, str]:
    if status == 401:
        return "the Hub does not accept your token", f"Check the name, and {LOGIN}"
    if status == 403:
        return (
            "the Hub answered 403: no permission",
            f"Check the name and your token's rights. To log in, {LOGIN}",
        )
    if status == 412:
        return "someone else pushed in the meantime", "Run the same command again"
    if status == 429:
        pause = f"{wait} seconds" if wait and wait.isdigit() else "a while"
        return "the Hub's rate limit is reached", f"Wait {pause}, and {_RETRY}"
    return f"the Hub answered {status}: {message or 'no cause given'}", f"Wait a while, and {_RETRY}"

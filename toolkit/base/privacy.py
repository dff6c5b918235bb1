"""Keeping secrets out of stored files, and keeping private text and local paths out of published ones."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from enum import Enum
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, SecretBytes, SecretStr
from pydantic_core import to_jsonable_python

from toolkit.base.files import digest

HIDDEN = "(secret)"
WITHHELD = "(not public)"


class Visibility(Enum):
    SECRET = "secret"
    PUBLIC = "public"


Value = TypeVar("Value")
Secret = Annotated[Value, Visibility.SECRET]  # `login: Secret[str]` is never stored
Public = Annotated[Value, Visibility.PUBLIC]  # `prompt: Public[str]` is published as it is

Place = tuple[str, ...]  # the keys and list positions that lead to a value

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(r"\w*(secret|password|passwd|passphrase|credential|creds)s?|pwd|pin")
# These also name counts, as in `max_tokens`, so they hide only text.
_SECRET_TEXT_WORD = re.compile(
    r"(\w*token|(\w*(api|access|auth|secret|private|licen[cs]e))?key|cookie|header)s?"
    r"|o?auth(n|z|entication|ori[sz]ation)?|bearer|jwt|dsn|pass"
)
_ADDRESS_WORDS = {"url", "uri", "endpoint", "host", "hostname", "proxy"}
_PROMPT_WORD = re.compile(r"(prompt|instruction|template|prefix|suffix)(e?s)?")

_SHORTEST_SECRET = 4  # a shorter one would be found in ordinary words
_TOKEN = re.compile(r"(?<![\w/-])(?:hf_[A-Za-z\d]{16,}|sk-(?=[\w-]*[A-Za-z\d]{16})[\w-]+)|^Bearer \S+$")
_LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^\s/@]+@")
_ADDRESS = re.compile(r"(?!file:)[a-z][a-z\d+.-]*://\S+")

_ROOT = r"(?:(?:file:/*)?/[^\s/]+|~|\.\.?|[A-Za-z]:|\\\\[^\s\\]+)[/\\]"
_ABSOLUTE_PATH = re.compile(rf"{_ROOT}[^\n|]*")
# A Hub id has one slash, and does not end as a table's name does.
_RELATIVE_PATH = re.compile(
    r"[\w.-]+[/\\](?:(?:[\w ().=+-]+[/\\])+[\w ().=+@-]+|[\w ().-]+\.(?:tsv|csv|txt|jsonl?|toml|zip|parquet|xlsx))"
)
_FOLDERS_IN_SIGNATURE = re.compile(rf"(?<=\w[:=]){_ROOT}(?:[^|,;=\n]*[/\\])?")


def settings_digest(settings: BaseModel) -> str:
    """A hash of all the settings, secrets included. It tells runs apart, and must not be published."""
    return digest(revealed(settings))


def revealed(settings: BaseModel) -> dict[str, Any]:
    """All the settings as they are, only for hashing."""
    return _revealed(settings.model_dump())


def storable(settings: BaseModel | Mapping[str, Any]) -> dict[str, Any]:
    """Settings as JSON values, without those that are declared secret or that a word of their name calls so."""
    if isinstance(settings, BaseModel):
        return _without_secrets(settings.model_dump(mode="json"), (), dict(_declarations(settings)))
    return _without_secrets(to_jsonable_python(settings), (), {})


def publishable(
    settings: BaseModel, given: Collection[Place], *, built_in: bool, models: Collection[str] = ()
) -> dict[str, Any]:
    """Settings for a page or the Hub.

    Text at the places that the user has `given` is withheld, unless it is declared public, is a typed setting
    of a built-in system, or names one of the `models` that were loaded.
    """
    declared = dict(_declarations(settings))
    annotations = dict(_annotations(settings))

    def shown(text: str, place: Place) -> str:
        starts = _starts(place)
        if any(declared.get(start) is Visibility.PUBLIC for start in starts):
            return _verbatim(text)
        annotation = next((annotations[start] for start in reversed(starts) if start in annotations), Any)
        is_trusted = get_origin(annotation) is Literal or (built_in and not _holds_any(annotation))
        is_given = any(start in given for start in starts)
        if is_given and not is_trusted and text not in ("", HIDDEN, *models):
            return WITHHELD
        return _public_text(text, place)

    return _map_texts(storable(settings), (), shown)


def public(value: Any) -> Any:
    """Any JSON value fit to publish: no secrets or addresses, and only the last part of each local path.

    Models' ids and prompts stay as they are. For a system's settings, `Manifest.public` knows more.
    """
    return _map_texts(_without_secrets(value, (), {}), (), _public_text)


def withhold_texts(settings: Mapping[str, Any], but: Collection[str]) -> dict[str, Any]:
    """For settings of which it is not known who gave them."""
    return _map_texts(settings, (), lambda text, _: text if text in ("", HIDDEN, *but) else WITHHELD)


def without_secrets_of(settings: BaseModel, message: str) -> str:
    """A system's message without the texts that `storable` would hide in its settings."""
    stored = dict(_texts(storable(settings)))
    for place, text in _texts(revealed(settings)):
        if len(text) >= _SHORTEST_SECRET and any(stored.get(start) == HIDDEN for start in _starts(place)):
            message = message.replace(text, HIDDEN)
    return _LOGIN_IN_ADDRESS.sub("", _TOKEN.sub(HIDDEN, message))


def _without_secrets(value: Any, place: Place, declared: Mapping[Place, Visibility]) -> Any:
    if value in ("", None, [], {}):
        return value
    visibility = declared.get(place)
    if visibility is Visibility.SECRET:
        return HIDDEN
    if place and visibility is None and _is_named_as_secret(place[-1], value):
        return HIDDEN
    if isinstance(value, dict):
        return {key: _without_secrets(item, (*place, str(key)), declared) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_secrets(item, (*place, str(index)), declared) for index, item in enumerate(value)]
    if not isinstance(value, str) or visibility is Visibility.PUBLIC:
        return value
    if _ADDRESS.fullmatch(value):
        value = value.partition("?")[0]  # a query often holds a key
    return _LOGIN_IN_ADDRESS.sub("", _TOKEN.sub(HIDDEN, value))


def _is_named_as_secret(name: str, value: object) -> bool:
    if isinstance(value, bool) or not re.fullmatch(r"[\w.-]+", name):  # such as a model's id, or a sentence
        return False
    words = _words(name)
    if words and (words[-1] == "model" or _PROMPT_WORD.fullmatch(words[-1])):
        words = [word for word in words if word != "pass"]  # as in `first_pass_model`
    holds_text = any(text for _, text in _texts(value))
    return any(
        _SECRET_WORD.fullmatch(word) or (holds_text and _SECRET_TEXT_WORD.fullmatch(word)) for word in words
    )


def _public_text(text: str, place: Place) -> str:
    last_words = [words[-1] for name in place if (words := _words(name))]
    if any(map(_PROMPT_WORD.fullmatch, last_words)):
        return _verbatim(text)
    is_address = text and not _ADDRESS_WORDS.isdisjoint(last_words[-1:])
    return WITHHELD if is_address else _without_folders(text)


def _verbatim(text: str) -> str:
    """The text as it is, unless it is the whole path of a file on this machine."""
    is_path = _ABSOLUTE_PATH.fullmatch(text) and os.path.exists(text)  # noqa: PTH110 (Path raises on long text)
    return _last_part(text) if is_path else text


def _without_folders(text: str) -> str:
    if _ABSOLUTE_PATH.fullmatch(text) or _RELATIVE_PATH.fullmatch(text):
        return _last_part(text)
    return _FOLDERS_IN_SIGNATURE.sub("", text)


def _last_part(path: str) -> str:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1]


def _words(name: str) -> list[str]:
    """`accessToken`, `access_token_2` and `ACCESS-TOKEN` all give access and token."""
    return [word.lower() for word in _WORD.findall(name)] if "/" not in name else []


def _starts(place: Place) -> list[Place]:
    """A place and all that enclose it, the outermost first."""
    return [place[:length] for length in range(1, len(place) + 1)]


def _items(value: object) -> list[tuple[str, Any]]:
    if isinstance(value, BaseModel):
        return list(value)
    if isinstance(value, Mapping):
        return [(str(key), item) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [(str(index), item) for index, item in enumerate(value)]
    return []


def _walk(value: object, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    yield place, value
    for key, item in _items(value):
        yield from _walk(item, (*place, key))


def _texts(value: object) -> list[tuple[Place, str]]:
    return [(place, item) for place, item in _walk(value) if isinstance(item, str)]


def _map_texts(value: Any, place: Place, change: Callable[[str, Place], str]) -> Any:
    if isinstance(value, Mapping):
        return {
            _without_folders(str(key)): _map_texts(item, (*place, str(key)), change)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_map_texts(item, (*place, str(index)), change) for index, item in enumerate(value)]
    return change(value, place) if isinstance(value, str) else value


def _annotations(settings: BaseModel) -> Iterator[tuple[Place, Any]]:
    """Each field's type, in these settings and in the tables within them."""
    for place, table in _walk(settings):
        if isinstance(table, BaseModel):
            for name, field in type(table).model_fields.items():
                yield (*place, name), field.annotation


def _declarations(settings: BaseModel) -> Iterator[tuple[Place, Visibility]]:
    for place, value in _walk(settings):
        if isinstance(value, SecretStr | SecretBytes):
            yield place, Visibility.SECRET
        if isinstance(value, BaseModel):
            for name, field in type(value).model_fields.items():
                parts = [*field.metadata, *_parts(field.annotation)]
                for visibility in (Visibility.PUBLIC, Visibility.SECRET):
                    if any(part is visibility for part in parts):
                        yield (*place, name), visibility


def _parts(annotation: Any) -> list[Any]:
    """A type and all that it is made of, as `Secret[str]` is a part of `Secret[str] | None`."""
    return [annotation, *(part for argument in get_args(annotation) for part in _parts(argument))]


def _holds_any(annotation: Any) -> bool:
    return annotation in (dict, list) or any(part is Any for part in _parts(annotation))


def _revealed(value: Any) -> Any:
    if isinstance(value, SecretStr | SecretBytes):
        return str(value.get_secret_value())
    if isinstance(value, Mapping):
        return {str(key): _revealed(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return list(map(_revealed, value)) if isinstance(value, list | tuple) else value

"""Which files make up a model. Downloading, hashing, copying and publishing all ask here."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

# A model's files lie at its top level, or in the numbered folders of sentence-transformers.
_PLACE_AND_NAME = re.compile(r"(\d+_\w+/|)([^/]+)")
_DESCRIPTIONS = (".json", ".txt", ".model", ".spm", ".jinja")
_TOKENIZER = re.compile(
    r"(tokenizer|tokenizer_config|special_tokens_map|added_tokens|chat_template|tekken|(target_)?vocab)\.json"
    r"|(vocab|merges)\.txt|[\w.]+\.(model|spm|jinja)"
)
_CONFIGURATION = re.compile(r"(generation_|adapter_)?config\.json|.+\.index\.json")

# A numbered part, but not of a second copy in another layout or precision.
_SHARD = r"(?!consolidated|adapter_|.*\.[bf][fp]\d).*\d"
# For each form of the weights, the file that shows it to be there and a pattern for all of its files.
# They stand in the order in which transformers and peft look for them.
_MODEL_FORMS = {
    "model.safetensors": r"model\.safetensors",
    "model.safetensors.index.json": rf"{_SHARD}\.safetensors",
    "pytorch_model.bin": r"pytorch_model\.bin",
    "pytorch_model.bin.index.json": rf"{_SHARD}\.bin",
}
_ADAPTER_FORMS = {name: re.escape(name) for name in ("adapter_model.safetensors", "adapter_model.bin")}
_ANY_OTHER_FORM = r"(?!adapter_model).*\.safetensors"


def needed_files(paths: Iterable[str], weights: bool = True) -> list[str]:
    """The files that loading might read: never code, and at most one copy of the weights."""
    names_by_place = defaultdict(list)
    for path in paths:
        if match := _PLACE_AND_NAME.fullmatch(path):
            names_by_place[match[1]].append(match[2])
    needed = []
    for place, names in names_by_place.items():
        needed += [place + name for name in names if name.endswith(_DESCRIPTIONS)]
        if weights:
            needed += [place + name for name in weight_files(names)]
    return needed


def weight_files(names: Collection[str]) -> list[str]:
    """Of the names in one folder, those of the weights that load: a model's, an adapter's or both."""
    model = next((pattern for mark, pattern in _MODEL_FORMS.items() if mark in names), _ANY_OTHER_FORM)
    adapter = next((pattern for mark, pattern in _ADAPTER_FORMS.items() if mark in names), "")
    return [name for name in names if re.fullmatch(f"{model}|{adapter}", name)]


def tokenizer_files(names: Collection[str]) -> list[str]:
    """By their exact names, so that a user's own files beside them, such as hf_token.txt, are not taken."""
    return [name for name in names if _TOKENIZER.fullmatch(name)]


def network_files(names: Collection[str]) -> list[str]:
    """The configuration and the weights."""
    return [name for name in names if _CONFIGURATION.fullmatch(name)] + weight_files(names)

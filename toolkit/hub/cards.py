"""The README of each kind of repository. Each gets what is published already, and so no local path."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from huggingface_hub import CardData

from toolkit.hub.contents import Files
from toolkit.results.folder import SUBMISSION, Manifest
from toolkit.sources.records import SystemRecord
from toolkit.task.languages import LANGUAGE_NAMES

_WARNING = "> **Content warning.** {} toxic language: swearing, insults and hate speech."
_TASK = "the PAN/CLEF multilingual text detoxification task"
_TAGS = ["textdetox-toolkit", "text-detoxification"]


def model_card(repo_id: str, system: SystemRecord, files: Files, results: str, licence: str) -> bytes:
    models = system.models
    sources = {(part, source.source): source for part, model in models.items() for source in model.data}
    bases = [model.base.partition("@")[0] for model in models.values() if "/" in model.base]
    metadata = {
        "language": _languages(system.languages),
        "license": licence,
        "base_model": list(dict.fromkeys(bases)) or None,
        "datasets": sorted({name for _, name in sources if re.fullmatch(r"[\w.-]+/[\w.-]+", name)}) or None,
    }
    return _card(
        metadata,
        f"# {_code(system.system)}, recipe {_code(system.recipe)}",
        _WARNING.format("These models were trained on, and can still produce,"),
        f"A system for {_TASK}, trained with textdetox-toolkit. Languages: {_names(system.languages)}.",
        "## Models",
        "\n".join(
            f"- {_code(part)}: {'a LoRA adapter for' if model.adapter else 'trained from'} {_code(model.base)} "
            f"(revision {_code(model.base_revision)}), on {next(iter(model.examples.values()), 0):,} examples"
            for part, model in models.items()
        ),
        "## Training data",
        "\n".join(
            f"- {_code(part)}: {sum(source.rows.values()):,} rows of {_code(name)}, after dropping "
            f"{source.leaks_dropped:,} that are {'test' if source.all_of_dev else 'test or holdout'} inputs"
            for (part, name), source in sources.items()
        ),
        "## Usage",
        f"```sh\ntoolkit pull {repo_id}  # prints the folder, and the command that runs it\n```",
        _plain_usage(repo_id, system, files),
        *_closing(results, licence),
    )


def submission_card(
    repo_id: str, manifest: Manifest, columns: list[str], results: str, licence: str
) -> bytes:
    # Left to guess, `datasets` would read "NA" as missing and "007" as a number.
    features = [{"name": name, "dtype": "string"} for name in columns]
    reading = {"sep": "\t", "na_filter": False, "features": features}
    metadata = {
        "language": _languages(manifest.rows),
        "license": licence,
        "tags": [*_TAGS, "not-for-all-audiences"],
        "configs": [{"config_name": "default", "data_files": SUBMISSION, **reading}],
    }
    facts = {"System": manifest.system, "Recipe": manifest.recipe, "Inputs": manifest.split or manifest.input}
    facts["Models"] = ", ".join(manifest.models)
    return _card(
        metadata,
        f"# {_code(manifest.name)}",
        _WARNING.format("The inputs, and some outputs, hold"),
        f"A submission to {_TASK}: {sum(manifest.rows.values()):,} rows in {_names(manifest.rows)}. "
        "`neutral_sentence` is the submitted rewrite. `manifest.json` says how it was made.",
        "\n".join(f"- {label}: {_code(value)}" for label, value in facts.items() if value),
        "## Usage",
        f"```sh\ntoolkit pull {repo_id}\ntoolkit leaderboard\n```",
        f'```python\nfrom datasets import load_dataset\n\nrows = load_dataset("{repo_id}", split="train")\n```',
        *_closing(results, licence),
    )


def leaderboard_card(results: str, licence: str) -> bytes:
    return _card(
        {"title": "Text detoxification leaderboard", "sdk": "static", "license": licence},
        "# Text detoxification leaderboard",
        _WARNING.format("The page's sentence browser, once opened, shows"),
        f"Systems for {_TASK}, ranked with textdetox-toolkit. The references are not published.",
        results,
    )


def _plain_usage(repo_id: str, system: SystemRecord, files: Files) -> str:
    part, model = next(iter(system.models.items()))
    config = files.get(f"{part}/{'adapter_' * model.adapter}config.json")
    if config is None:
        return ""
    fields = json.loads(config.read_bytes() if isinstance(config, Path) else config)
    where = f"{repo_id!r}, subfolder={part!r}"
    if model.adapter:
        kind = "AutoModelForCausalLM" if fields.get("task_type") == "CAUSAL_LM" else "AutoModelForSeq2SeqLM"
        base = f"{model.base.partition('@')[0]!r}, revision={model.base_revision!r}"
        base = f"{repo_id!r}, subfolder={model.base_copy!r}" if model.base_copy else base
        load = f"PeftModel.from_pretrained({kind}.from_pretrained({base}), {where})"
    else:
        kind = (fields.get("architectures") or ["AutoModel"])[0]
        load = f"{kind}.from_pretrained({where})"
    return (
        "Each model also loads without the toolkit. Its prompt is under `usage` in its `training.json`.\n\n```python\n"
        + "from peft import PeftModel\n" * model.adapter
        + f"from transformers import AutoTokenizer, {kind}\n\n"
        + f"tokenizer = AutoTokenizer.from_pretrained({where})\nmodel = {load}\n```"
    )


def _closing(results: str, licence: str) -> list[str]:
    terms = f"{_code(licence)}. The terms of the models and data sets behind it apply too."
    return [results or "## Results\n\nNot scored yet.", "## Licence", terms]


def _card(metadata: dict[str, Any], *blocks: str) -> bytes:
    metadata = {"tags": _TAGS, **metadata}
    header = CardData(**metadata).to_yaml()
    return (
        "\n\n".join([f"---\n{header}\n---", *(block.strip() for block in blocks if block)]).encode() + b"\n"
    )


def _languages(codes: Iterable[str]) -> list[str]:
    """The Hub takes ISO codes, and Hinglish has none."""
    return list(dict.fromkeys("hi" if code == "hin" else code for code in codes))


def _names(codes: Iterable[str]) -> str:
    return ", ".join(LANGUAGE_NAMES.get(code) or _code(code) for code in codes)


def _code(text: str) -> str:
    """In a code span, a name is neither Markdown nor HTML."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"

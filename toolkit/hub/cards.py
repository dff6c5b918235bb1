"""The README of each kind of repository. Cards are made of the published records alone, so they hold no secret."""

import json
import re
from collections.abc import Iterable
from typing import Any

from huggingface_hub import CardData

from toolkit.hub.contents import Files, content_of
from toolkit.results.folder import SUBMISSION, Manifest
from toolkit.sources.records import ModelSummary, SystemRecord
from toolkit.task.languages import language, language_code

_WARNING = "> **Content warning.** {} toxic language: swearing, insults and hate speech."
_TAGS = ["textdetox-toolkit", "text-detoxification"]


def model_card(repo_id: str, system: SystemRecord, files: Files, results: str, licence: str) -> bytes:
    models = system.models
    sources = {(part, source.source): source for part, model in models.items() for source in model.data}
    bases = [model.base.partition("@")[0] for model in models.values() if "/" in model.base]
    metadata = {
        **_language_metadata(system.languages),
        "license": licence,
        "base_model": list(dict.fromkeys(bases)) or None,
        "datasets": sorted({name for _, name in sources if re.fullmatch(r"[\w.-]+/[\w.-]+", name)}) or None,
    }
    return _card(
        metadata,
        f"# {_code(system.system)}, recipe {_code(system.recipe)}",
        _WARNING.format("These models were trained on, and can still produce,"),
        "A text detoxification system, trained with textdetox-toolkit. "
        f"Languages: {_names(system.languages) or 'any'}.",
        "## Models",
        "\n".join(_model_line(part, model) for part, model in models.items()),
        "## Training data",
        "\n".join(
            f"- {_code(part)}: {sum(source.rows.values()):,} rows of {_code(name)}, after dropping "
            f"{source.leaks_dropped:,} that repeat the inputs of protected splits"
            for (part, name), source in sources.items()
        ),
        "## Usage",
        f"```sh\ntoolkit pull {repo_id}  # prints the folder, and the command that runs it\n```",
        _plain_usage(repo_id, system, files),
        *_closing(results, licence),
    )


def submission_card(
    repo_id: str, manifest: Manifest, edition: str | None, columns: list[str], results: str, licence: str
) -> bytes:
    # Left to guess, `datasets` would read "NA" as missing and "007" as a number.
    features = [{"name": name, "dtype": "string"} for name in columns]
    reading = {"sep": "\t", "na_filter": False, "features": features}
    metadata = {
        **_language_metadata(manifest.rows),
        "license": licence,
        "tags": [*_TAGS, "not-for-all-audiences"],
        "configs": [{"config_name": "default", "data_files": SUBMISSION, **reading}],
    }
    facts = {
        "Edition": edition,
        "Inputs": manifest.split or manifest.input,
        "System": manifest.system,
        "Recipe": manifest.recipe,
        "Models": ", ".join(manifest.models),
    }
    return _card(
        metadata,
        f"# {_code(manifest.name)}",
        _WARNING.format("The inputs, and some outputs, hold"),
        "Rewrites of toxic sentences as neutral ones: "
        f"{sum(manifest.rows.values()):,} rows in {_names(manifest.rows)}. "
        "`neutral_sentence` is the submitted rewrite. `manifest.json` says how it was made.",
        "\n".join(f"- {label}: {_code(value)}" for label, value in facts.items() if value),
        "## Usage",
        f"```sh\ntoolkit pull {repo_id}  # prints a folder for `toolkit score`\n```",
        f'```python\nfrom datasets import load_dataset\n\nrows = load_dataset("{repo_id}", split="train")\n```',
        *_closing(results, licence),
    )


def leaderboard_card(results: str, licence: str) -> bytes:
    return _card(
        {"title": "Text detoxification leaderboard", "sdk": "static", "license": licence},
        "# Text detoxification leaderboard",
        _WARNING.format("The page's sentence browser, once opened, shows"),
        "Text detoxification systems, ranked with textdetox-toolkit. The references are not published.",
        results,
    )


def _model_line(part: str, model: ModelSummary) -> str:
    origin = "a LoRA adapter for" if model.adapter else "trained from"
    examples = next(iter(model.examples.values()), 0)
    line = f"- {_code(part)}: {origin} {_code(model.base)} (revision {_code(model.base_revision)})"
    line += f", on {examples:,} examples"
    if model.ranked_by:
        line += f", and tuned on candidates that were ranked by {', '.join(map(_code, model.ranked_by))}"
    return line


def _plain_usage(repo_id: str, system: SystemRecord, files: Files) -> str:
    """How to load the first model with transformers alone. Empty for a model that is no network."""
    part, model = next(iter(system.models.items()))
    config = files.get(f"{part}/adapter_config.json" if model.adapter else f"{part}/config.json")
    if config is None:
        return ""
    fields = json.loads(content_of(config))
    where = f"{repo_id!r}, subfolder={part!r}"
    if model.adapter:
        kind = "AutoModelForCausalLM" if fields.get("task_type") == "CAUSAL_LM" else "AutoModelForSeq2SeqLM"
        if model.base_copy:
            base = f"{repo_id!r}, subfolder={model.base_copy!r}"
        else:
            base = f"{model.base.partition('@')[0]!r}, revision={model.base_revision!r}"
        imports = ["from peft import PeftModel"]
        load = f"PeftModel.from_pretrained({kind}.from_pretrained({base}), {where})"
    else:
        kind = (fields.get("architectures") or ["AutoModel"])[0]
        imports, load = [], f"{kind}.from_pretrained({where})"
    lines = [
        "Each model also loads without the toolkit. Its prompt is under `usage` in its `training.json`.",
        "",
        "```python",
        *imports,
        f"from transformers import AutoTokenizer, {kind}",
        "",
        f"tokenizer = AutoTokenizer.from_pretrained({where})",
        f"model = {load}",
        "```",
    ]
    return "\n".join(lines)


def _closing(results: str, licence: str) -> list[str]:
    terms = f"{_code(licence)}. The terms of the models and data sets behind it apply too."
    return [results, "## Licence", terms]


def _card(metadata: dict[str, Any], *blocks: str) -> bytes:
    metadata = {"tags": _TAGS, **metadata}
    header = CardData(**metadata).to_yaml()
    parts = [f"---\n{header}\n---", *(block.strip() for block in blocks if block)]
    return ("\n\n".join(parts) + "\n").encode()


def _language_metadata(codes: Iterable[str]) -> dict[str, list[str] | None]:
    """The Hub's `language` takes plain ISO codes. One with a region or a script goes in `language_bcp47`."""
    tags = ["hi-Latn" if language(code).base == "hin" else code for code in codes if language_code(code)]
    return {
        "language": list(dict.fromkeys(tag.partition("-")[0] for tag in tags)) or None,
        "language_bcp47": [tag for tag in tags if "-" in tag] or None,
    }


def _names(codes: Iterable[str]) -> str:
    return ", ".join(language(code).name if language_code(code) else _code(code) for code in codes)


def _code(text: str) -> str:
    """In a code span, a name is neither Markdown nor HTML."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"

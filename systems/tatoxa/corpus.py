"""The aligned sentences that the translator is adapted on."""

from collections.abc import Collection
from pathlib import Path

from toolkit import ToolkitError
from toolkit.base.errors import first_line
from toolkit.sources import datasets as data
from toolkit.task.languages import language

from .settings import TatoxaSettings

BUILT_IN = Path(__file__).parent / "sentences"


def load_corpus(settings: TatoxaSettings) -> tuple[str, list[tuple[str, str]]]:
    """The corpus's name, and its distinct pairs of a source and a target sentence."""
    names = settings.corpus
    if names == ["builtin"]:
        if {settings.source, settings.target} != {"en", "de"}:
            raise ToolkitError("The built-in corpus is English and German. Set corpus to another, or none.")
        names = [str(BUILT_IN / f"{lang}.txt") for lang in (settings.source, settings.target)]
    if len(names) == 2:
        name, (left, right) = " and ".join(Path(file).name for file in names), map(_lines, names)
        if len(left) != len(right):
            raise ToolkitError(
                f"{names[0]} has {len(left):,} lines and {names[1]} has {len(right):,}. "
                "Give two files in which each line translates the same line of the other."
            )
    elif names and not Path(names[0]).expanduser().is_file():
        name, (left, right) = names[0], _hub_columns(names[0], settings)
    else:
        raise ToolkitError(
            f"Adapting the translator needs aligned sentences. Name two files, with --set 'corpus=["
            f'"{settings.source}.txt", "{settings.target}.txt"]\', or a data set, with --set corpus=HUB_ID. '
            "--set corpus=none translates with the model as it is."
        )
    stripped = (((one or "").strip(), (other or "").strip()) for one, other in zip(left, right, strict=True))
    return name, list(dict.fromkeys(filter(all, stripped)))


def _lines(file: str) -> list[str]:
    try:
        text = Path(file).expanduser().read_bytes().decode("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise ToolkitError(f"Cannot read the corpus file {file} ({error}). Name a UTF-8 text file.") from None
    # `splitlines` also breaks inside sentences, at U+2028 and the like, and would shift the alignment.
    return text.removesuffix("\n").split("\n")


def _hub_columns(name: str, settings: TatoxaSettings) -> list[list[str]]:
    import datasets

    dataset, _, config = name.partition(":")
    source = data.dataset_source(dataset)
    try:
        table = datasets.load_dataset(source, config or None, split="train").flatten().data
    except Exception as error:
        cause = first_line(error)
        raise ToolkitError(f"Cannot load the corpus {name} ({cause}). Check its id and config.") from error
    # OPUS and WMT sets nest their columns, as `translation.ru`.
    columns = {column.rpartition(".")[2]: column for column in table.column_names}
    named = [column.rpartition(".")[2] for column in settings.corpus_columns]
    wanted = named or [_column_of(lang, columns) for lang in (settings.source, settings.target)]
    if len(set(wanted) & columns.keys()) != 2 or len(wanted) != 2:
        raise ToolkitError(
            f"The corpus {name} has the columns {', '.join(columns)}. Name the source's and the target's: "
            """--set 'corpus_columns=["A", "B"]'"""
        )
    return [table[columns[column]].to_pylist() for column in wanted]


def _column_of(lang: str, columns: Collection[str]) -> str:
    """Corpora name a language as `tt`, `tat_Cyrl` or `tat`."""
    spoken = language(lang)
    nllb = spoken.nllb or lang
    return next((name for name in (nllb, nllb[:3], lang, spoken.base) if name in columns), lang)

"""The paper's experiments: one adapter for each training set, decoded greedily and scored on the target."""

import io
import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import click

from evaluation import Scorer, score_all
from evaluation.scoring.references import References
from toolkit import Runtime, System, ToolkitError, load_system, runner
from toolkit.base.console import note
from toolkit.base.errors import unknown
from toolkit.base.files import locked
from toolkit.base.reports import check_report, write_report
from toolkit.cli import options
from toolkit.models.loading import free_memory
from toolkit.sources.editions import current_edition
from toolkit.sources.records import DataRecord
from toolkit.sources.splits import load_split
from toolkit.task.edition import TRAINING_SPLIT
from toolkit.task.rows import Pair, normalise
from toolkit.training.pairs import MONOLINGUAL, load_pairs

from .ensemble import native_pairs, train_adapters
from .settings import TatoxaSettings

FORMAT = 1
BASELINE = "untuned"


def _sizes(_context: click.Context, _parameter: click.Parameter, value: str) -> list[int]:
    return [click.IntRange(min=1)(part) for part in value.split(",")]


@click.command()
@click.argument("kind", type=click.Choice(["transfer", "size"]))
@click.option(
    "--from",
    "languages",
    multiple=True,
    callback=options.language_codes,
    metavar="CODES",
    help="The languages to train on.  [default: all that have pairs for transfer; en,ru for size]",
)
@click.option(
    "--sizes",
    default="500,1000,2000,3000,5000,7000,10000,20000",
    callback=_sizes,
    show_default=True,
    help="The numbers of training pairs, for size.",
)
@click.option(
    "--references",
    type=options.EXISTING,
    help="The pairs to score on.  [default: holdout]",
)
@click.option("--limit", type=click.IntRange(min=1), help="Score on at most this many rows.")
@click.option("--protocol", metavar="NAME|FILE", help="How to score.  [default: the edition's]")
@click.option("--out", type=options.PATH, help="[default: experiments/KIND-RECIPE-TARGET]")
@click.pass_obj
def command(system: System, kind: str, out: Path | None, **rest: Any) -> None:
    """Run one of Tatoxa's experiments, write its table and plot, and print the table. It resumes.

    transfer trains on each language, on all but the target, and on the target. size trains on ever more
    pairs. Both score on the language that --set target=CODE names.
    """
    out = out or Path("experiments", f"{kind}-{system.origin.recipe}-{system.settings.target}")
    click.echo(Experiment(system, kind, out, **rest).run().read_text(encoding="utf-8"), nl=False)


class Arm(NamedTuple):
    name: str
    trained_on: str
    pairs: list[Pair]
    sources: list[DataRecord]


@dataclass
class Experiment:
    system: System
    name: str  # "transfer" or "size"
    out: Path
    languages: Sequence[str]  # to train on
    sizes: Sequence[int]
    references: Path | None
    limit: int | None
    protocol: str | None

    def run(self) -> Path:
        """Write the table and the plot, and return the table's path. What is finished is not done again."""
        target, table = self.system.settings.target, self.out / f"{self.name}.tsv"
        plot = table.with_suffix(".png")
        if not self.scored_inputs:
            raise ToolkitError(
                f"The split {self.split} has no references in {target}. Give some with --references."
            )
        check_report(table)
        check_report(plot)
        arms = [
            Arm(BASELINE, "nothing", [], []),
            *(self.transfer() if self.name == "transfer" else self.size()),
        ]
        _ = Scorer(self.protocol).revisions  # a missing scorer shows now, not in a day
        with locked(self.out):
            folders = [self.run_arm(arm) for arm in arms]
            outcomes = score_all(
                folders,
                protocol=self.protocol,
                runtime=self.runtime(),
                references=self.references,
                lang=target,
            )
            rows = []
            for arm, outcome in zip(arms, outcomes, strict=True):
                if isinstance(outcome, ToolkitError):
                    raise outcome
                scores = outcome.scores.languages[target]
                rows.append(
                    {"trained_on": arm.trained_on, "pairs": len(arm.pairs), "n": scores.n}
                    | {metric: round(scores[metric], 4) for metric in outcome.scores.columns}
                    | {"protocol": outcome.scores.protocol, "format": FORMAT}
                )
            lines = [list(rows[0]), *(row.values() for row in rows)]
            write_report(table, "".join("\t".join(map(str, line)) + "\n" for line in lines))
            write_report(plot, self.plot(rows))
        note(f"Wrote {table} and {plot}.")
        return table

    def transfer(self) -> list[Arm]:
        settings: TatoxaSettings = self.system.settings
        target, limit = settings.target, settings.max_pairs
        others = [lang for lang in dict.fromkeys(self.languages or self.trainable) if lang != target]
        arms = [Arm(lang, lang, *self.sample(TRAINING_SPLIT, lang, limit)) for lang in others]
        if len(arms) > 1:
            pairs = [pair for arm in arms for pair in arm.pairs]
            sources = [source for arm in arms for source in arm.sources]
            arms.append(Arm("others", f"all but {target}", pairs, sources))
        if settings.native:
            return [*arms, Arm(target, target, *self.unscored(*native_pairs(self.system), 0))]
        if target not in self.trainable:
            raise ToolkitError(
                f"There are no pairs in {target} to train on. Give some with --set native=FILE."
            )
        return [*arms, Arm(target, target, *self.sample(TRAINING_SPLIT, target, limit))]

    def size(self) -> list[Arm]:
        large = {lang: name for name, lang in MONOLINGUAL.items()} if current_edition().is_preset else {}
        arms = {}
        for lang in self.languages or large or self.trainable:
            for size in sorted(self.sizes):
                pairs, sources = self.sample(large.get(lang, TRAINING_SPLIT), lang, size)
                arms[lang, len(pairs)] = Arm(f"{lang}-{len(pairs)}", lang, pairs, sources)
        return list(arms.values())

    def sample(self, source: str, lang: str, limit: int) -> tuple[list[Pair], list[DataRecord]]:
        if lang not in self.trainable:
            raise unknown("language with training pairs", lang, self.trainable)
        return self.unscored(*load_pairs([source], [lang]), limit)

    def unscored(
        self, pairs: list[Pair], sources: list[DataRecord], limit: int
    ) -> tuple[list[Pair], list[DataRecord]]:
        """The first `limit` of the shuffled pairs, so that a larger set holds each smaller one."""
        pairs = [pair for pair in pairs if normalise(pair.toxic) not in self.scored_inputs]
        if not pairs:
            raise ToolkitError(f"Every pair of {sources[0].source} is scored on. Train on other rows.")
        random.Random(self.system.runtime.seed).shuffle(pairs)
        pairs, name = pairs[: limit or None], " and ".join(source.source for source in sources)
        dropped = sum(source.leaks_dropped for source in sources)
        return pairs, [DataRecord(source=name, rows={pairs[0].lang: len(pairs)}, leaks_dropped=dropped)]

    @cached_property
    def scored_inputs(self) -> set[str]:
        target = self.system.settings.target
        references = (
            References.of_file(self.references, target)
            if self.references
            else References.of_split(self.split)
        )
        return {
            normalise(row.text) for row, texts in references.by_row.items() if texts and row.lang == target
        }

    @cached_property
    def trainable(self) -> list[str]:
        """The languages of the edition's training split."""
        return list(dict.fromkeys(row.lang for row in load_split(TRAINING_SPLIT).rows))

    @property
    def split(self) -> str:
        edition = current_edition()
        return edition.development_split or edition.default_split

    def runtime(self) -> Runtime:
        given = self.system.runtime
        return Runtime(given.device, given.precision, given.seed)

    def run_arm(self, arm: Arm) -> Path:
        origin, folder = self.system.origin, self.out / arm.name
        settings = {"folds": 1, "decoding.samples": 0, "candidates": str(self.out / "candidates")}
        settings |= origin.overrides | {"trained": str(folder / "trained")}
        settings |= {} if arm.pairs else {"adapters": 0}
        system = load_system(origin.folder, origin.recipe, settings, self.runtime())
        note(f"Trained on {arm.trained_on}, {len(arm.pairs):,} pairs:")
        if arm.pairs:
            train_adapters(system, arm.pairs, [pair.toxic for pair in arm.pairs], arm.sources, {})
        # Saved candidates make a forced run free, and it can never be stale.
        result = runner.run(
            system,
            split=None if self.references else self.split,
            input=self.references,
            languages=[system.settings.target],
            limit=self.limit,
            out=folder,
            force=True,
        )
        del system
        free_memory()
        return result

    def plot(self, rows: list[dict[str, Any]]) -> bytes:
        from matplotlib.figure import Figure

        baseline, *tuned = rows
        figure = Figure(figsize=(7, 4), layout="constrained")
        axes = figure.subplots()
        if self.name == "transfer":
            bars = axes.bar([row["trained_on"] for row in tuned], [row["j"] for row in tuned])
            axes.bar_label(bars, fmt="%.3f", label_type="center", color="white")
        else:
            for lang in dict.fromkeys(row["trained_on"] for row in tuned):
                own = [(row["pairs"], row["j"]) for row in tuned if row["trained_on"] == lang]
                axes.plot(*zip(*own, strict=True), marker="o", label=lang)
        axes.axhline(baseline["j"], color="grey", linestyle="--", label=BASELINE)
        axes.set_xlabel("Trained on" if self.name == "transfer" else "Training pairs")
        axes.set_ylabel(f"J on {self.system.settings.target} ({baseline['protocol']}, {baseline['n']} rows)")
        figure.legend(loc="outside upper center", ncols=4, frameon=False)
        image = io.BytesIO()
        figure.savefig(image, format="png", dpi=150)
        return image.getvalue()

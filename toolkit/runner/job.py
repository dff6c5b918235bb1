"""One run of one system: its folder, whether it is up to date, and the result that it writes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path

from toolkit.base.console import note, warn
from toolkit.base.errors import ToolkitError
from toolkit.base.files import file_digest, locked, text_digest
from toolkit.base.privacy import storable
from toolkit.base.settings import flatten
from toolkit.results.folder import (
    MANIFEST,
    RESULTS,
    SUBMISSION,
    Manifest,
    check_result_folder,
    edition_link,
    path_from,
    save_result,
)
from toolkit.runner import preflight
from toolkit.runner.calling import announced_provenance, calling, refresh
from toolkit.runner.chunks import complete
from toolkit.runner.identity import Identity, changes, identify, package_versions
from toolkit.runner.inputs import Inputs
from toolkit.runner.journal import Journal
from toolkit.sources.editions import DEFAULT_EDITION, current_edition
from toolkit.system import Provenance, System
from toolkit.system.loader import DEFAULT_RECIPE
from toolkit.system.variants import edition_label, settings_label, shown_settings
from toolkit.tables import Table, current_hints, format_table
from toolkit.training import record


class Job:
    """Making one reports the user's mistakes. `folder` is the result folder, or else `parent` holds it."""

    def __init__(
        self, system: System, inputs: Inputs, *, folder: Path | None, parent: Path | None, force: bool
    ) -> None:
        self.system, self.inputs, self.force = system, inputs, force
        if folder:
            check_result_folder(folder)
        preflight.check_device(system.runtime)
        refresh(system)
        self.left_alone = inputs.left_alone(system)
        self.rows = {
            index: row for index, row in enumerate(inputs.table.rows) if index not in self.left_alone
        }
        self.provenance = announced_provenance(system)
        self.default_name = None if folder else self._default_name()
        self.folder = folder or (parent or self._default_parent()) / str(self.default_name)
        check_result_folder(self.folder)

    def check(self) -> None:
        """Refuse now what `run` would refuse before its first row."""
        if self._open_journal():
            self._check_models()

    def run(self) -> Path:
        with locked(self.folder):
            journal = self._open_journal()
            if not journal:
                note(f"{self.folder} is up to date. --force runs it again.")
                return self.folder
            self._check_models()
            if self.force:
                journal.remove()
            complete(self.system, self.rows, journal, forced=self.force)
            table = self._table(journal)
            manifest = self._manifest(journal, table)
            save_result(self.folder, manifest, table)
            journal.remove()
        if counts := {reason: len(rows) for reason, rows in manifest.fallbacks.items()}:
            causes = ", ".join(f"{reason}: {count:,}" for reason, count in counts.items())
            warn(f"{sum(counts.values()):,} rows fell back to their input ({causes}).")
        note(f"Wrote {len(self.inputs.table.rows):,} rows in {manifest.seconds:.1f} s.")
        return self.folder

    def _check_models(self) -> None:
        with calling(self.system):
            preflight.check(self.system, training=False, languages={row.lang for row in self.rows.values()})

    def _open_journal(self) -> Journal | None:
        """The journal to go on with, or None if the folder holds this very result."""
        identity = identify(self.system, self.inputs.table, self.provenance)
        journal = Journal(self.folder, identity)
        table = self.folder / SUBMISSION
        finished = file_digest(table) if table.exists() else None
        if self.force:
            journal.replaces = finished
            return journal
        journal.resume(self.system.runtime)
        if finished and journal.replaces != finished:
            self._refuse_if_different(identity, finished)
            return None
        return journal

    def _refuse_if_different(self, identity: Identity, table_digest: str) -> None:
        folder, cure = self.folder, "Use --out for another folder, or --force to replace it."
        earlier = Manifest.read(folder / MANIFEST)
        if not earlier.identity or earlier.submission != table_digest:
            raise ToolkitError(f"{folder} holds a {SUBMISSION} that was edited or made elsewhere. {cure}")
        if changed := changes(earlier.identity, identity, earlier):
            raise ToolkitError(
                f"{folder} holds a finished result. Changed since: {', '.join(changed)}. {cure}"
            )
        self._update_links(earlier)

    def _update_links(self, manifest: Manifest) -> None:
        """The same inputs may now come from another file or edition, and their references with them."""
        links = self._links() if self.inputs.file else {}
        links["edition"] = edition_link(current_edition(), self.folder)
        if manifest.model_dump(include=set(links)) != links:
            manifest.model_copy(update=links).write(self.folder / MANIFEST)

    def _default_parent(self) -> Path:
        edition, inputs = current_edition(), self.inputs
        group = inputs.split or "other"
        if file := inputs.file:
            group = file.parent.name if file.name == SUBMISSION else file.stem
            if file.suffix[1:] in inputs.all_languages:  # inputs.en and inputs.de
                group = file.name
        results = RESULTS if edition.source == DEFAULT_EDITION else RESULTS / edition_label(edition)
        return results / group

    def _default_name(self) -> str:
        """It spells out what was varied, so that trials do not collide."""
        system, inputs = self.system, self.inputs
        origin, runtime = system.origin, system.runtime
        parts = [origin.name]
        if origin.recipe != DEFAULT_RECIPE:
            parts.append(origin.recipe)
        if self.provenance.untuned:
            parts.append("untuned")
        supported = set(filter(system.supports, inputs.all_languages))
        if inputs.chosen_languages and set(inputs.chosen_languages) != supported:
            parts.append("+".join(sorted(set(inputs.chosen_languages))))
        if inputs.limit:
            parts.append(f"limit{inputs.limit}")
        parts += settings_label(system.settings, origin, list(flatten(origin.overrides)))
        if runtime.precision != "auto":
            parts.append(runtime.precision)
        if runtime.seed:
            parts.append(f"seed{runtime.seed}")
        return "-".join(parts)

    def _table(self, journal: Journal) -> str:
        inputs = self.inputs.table
        outputs = {index: text for chunk in journal.chunks for index, text in chunk.outputs.items()}
        texts = [outputs.get(index) or row.text for index, row in enumerate(inputs.rows)]
        return format_table(Table(inputs.source, inputs.rows, texts, inputs.extras))

    def _links(self) -> dict[str, object]:
        """The manifest's fields that lead back to the input file."""
        file = self.inputs.file
        link = path_from(self.folder, file) if file else None
        return {
            "input": file.name if file else None,
            "input_file": link,
            "references": link if self.inputs.table.references else None,
            "columns": current_hints().columns if file else {},
        }

    def _manifest(self, journal: Journal, table: str) -> Manifest:
        system, rows, last = self.system, self.inputs.table.rows, journal.chunks[-1]
        # Any system may be given a model that was trained here, without knowing of it.
        trained = record.local_records(last.models)
        rankers = [name for model in trained for name in model.ranked_by]
        of_models = Provenance(trained_on=record.trained_on(trained), ranked_by=rankers)
        with calling(system):
            seen = zip(system.has_seen(rows), record.seen_by(trained, rows), strict=True)
        devices = ", ".join(sorted({chunk.device for chunk in journal.chunks}))
        manifest = Manifest(
            name="",
            default_name=self.default_name,
            submission=text_digest(table),
            rows=Counter(row.lang for row in rows),
            edition=edition_link(current_edition(), self.folder),
            split=self.inputs.split,
            system=system.origin.name,
            recipe=system.origin.recipe,
            settings=storable(system.settings),
            public_settings=shown_settings(system.settings, system.origin, last.models | last.tokenizers),
            seed=system.runtime.seed,
            models=last.models,
            tokenizers=last.tokenizers,
            datasets=last.datasets,
            packages=package_versions(),
            device=devices,
            precision="bf16" if "emulated" in devices else last.precision or "fp32",
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            seconds=round(sum(chunk.seconds for chunk in journal.chunks), 2),
            fallbacks=self._fallbacks(journal),
            provenance=Provenance.of_parts([self.provenance, of_models]),
            trainings=[model.model_dump(include={"seed", "settings"}) for model in trained],
            seen_rows=_ranges([any(flags) for flags in seen]),
            identity=journal.identity,
        )
        return manifest.model_copy(update={"name": manifest.name_in(self.folder), **self._links()})

    def _fallbacks(self, journal: Journal) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for reasons in (self.left_alone, *(chunk.reasons for chunk in journal.chunks)):
            for index, reason in reasons.items():
                rows[reason].append(index)
        return {reason: sorted(rows[reason]) for reason in sorted(rows)}


def _ranges(flags: Sequence[bool]) -> list[tuple[int, int]]:
    """The half-open ranges in which the flags are set."""
    ranges, start = [], 0
    for flag, run in groupby(flags):
        stop = start + len(list(run))
        if flag:
            ranges.append((start, stop))
        start = stop
    return ranges

"""LG+Classifier: tag toxic words, rewrite, and rewrite again what the gate still finds toxic."""

from collections.abc import Collection, Sequence

from toolkit import Fallback, Row, System
from toolkit.generation.text import Kept
from toolkit.handles import Classifier, Generator, Translator

from .settings import SAME_TRAINING, LGSettings
from .tagging import Tagger, without_echoes
from .training import check_training, train_stages

_UNUSABLE = Fallback("the model gave no usable rewrite")


class LGClassifier(System):
    settings: LGSettings
    same_training = SAME_TRAINING

    tagger = Tagger()
    rewriter = Generator("model", trained_as="rewriter", must_train=True)
    gate = Classifier(
        "gate",
        tokenizer="gate_tokenizer",
        trained_as="gate",
        base="gate_base",
        training="gate_training",
        must_train=True,
        when=lambda self: self.settings.passes > 1,
    )
    translator = Translator("translator")  # for the paper's earlier model, which rewrote in English

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        """Only the rows that the gate flags get another pass. If that gives nothing, the last output stays."""
        outputs = self.rewrite(rows)
        flagged = list(range(len(rows)))
        for _ in range(self.settings.passes - 1 if self.gate.in_use else 0):
            latest = [Row(output or row.text, row.lang) for output, row in zip(outputs, rows, strict=True)]
            flagged = self.still_toxic(latest, flagged)
            for index, output in zip(flagged, self.rewrite([latest[i] for i in flagged]), strict=True):
                outputs[index] = output or outputs[index]
        return outputs

    def rewrite(self, rows: Sequence[Row]) -> list[str]:
        """One pass, through English if there is a translator."""
        if not self.translator.in_use:
            return self.tag_and_rewrite(rows)
        rewritten = self.tag_and_rewrite(self.translator.to_english(rows))
        return self.translator.from_english(rewritten, [row.lang for row in rows])

    def tag_and_rewrite(self, rows: Sequence[Row]) -> list[str]:
        prompt = self.rewriter.settings.prompt
        found = self.rewriter.rewrite([self.tagger.tag(row) for row in rows], prompt)
        outputs = []
        for row, (best, *_) in zip(rows, found, strict=True):
            output = "" if isinstance(best, Kept) else without_echoes(best, row.text, prompt)
            # A row that could not be translated has its reason already.
            outputs.append(output or (row.text if isinstance(row.text, Fallback) else _UNUSABLE))
        return outputs

    def still_toxic(self, rows: Sequence[Row], indices: Sequence[int]) -> list[int]:
        toxicity = self.gate.toxicity([rows[index].text for index in indices])
        return [
            i for i, p in zip(indices, toxicity, strict=True) if p > self.settings.threshold_for(rows[i].lang)
        ]

    def train(self) -> None:
        train_stages(self, self.rewriter, self.gate)

    def check_setup(self, languages: Collection[str], training: bool) -> None:
        if training:
            check_training(self)
        else:
            self.tagger.check(["en"] if self.translator.in_use else languages)

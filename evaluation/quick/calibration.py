"""Fitting the few parameters that tie the light models to the official figures."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from evaluation.metrics import formulas
from evaluation.quick.classifier import p_neutral
from evaluation.quick.evidence import DELETE, DUPLICATE, HUMAN, Judged, Published, Texts, sta
from evaluation.quick.fluency import Fluency, signals
from toolkit.task.languages import LANGUAGES, PARALLEL

# Strong systems that were tuned on the references, and write much as those do.
HUMANLIKE = ("baseline_mt0", "ducanhhbtt")

# How far each fitted STA is expected to lie from its target, and a language from the common trend.
_STA_ERRORS = np.array([0.02, 0.025, 0.025])  # Duplicate, Delete, humanlike
_SYSTEMS_ERROR = 0.02
_SPREADS = np.array([[0.3], [0.7]])  # log scale, shift

# Ridge penalties on a language's own departure from the common FL coefficients.
_FL_PENALTIES = (1e-4, 0.03, 0.05, 1e-4)


def calibrate(
    logits: dict[str, np.ndarray], russian: Judged, russian_logits: np.ndarray, published: Published
) -> tuple[np.ndarray, np.ndarray]:
    """A scale and a shift for each language's logits, so that STA comes near the published figures.

    `logits` are those of inputs, Delete's outputs and references that the classifier has not seen.
    A language without any gets the common scale, and the shift that its published STA of Duplicate predicts:
    the surer the official model is of a language's inputs, the more toxicity the light one misses there.
    """
    copied = np.array([published[DUPLICATE, lang].sta for lang in LANGUAGES])

    def unpack(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = values[3:].reshape(2, -1) * _SPREADS
        return np.exp(values[0] + own[0]), values[1] + values[2] * (copied - copied.mean()) + own[1]

    def residuals(values: np.ndarray) -> np.ndarray:
        scale, shift = unpack(values)
        found = [values[3:]]
        for lang, own in logits.items():
            at = LANGUAGES.index(lang)
            p = p_neutral(scale[at] * own + shift[at])
            found.append((anchor_scores(*p) - anchor_targets(published, lang)) / _STA_ERRORS)
        at = LANGUAGES.index("ru")
        systems = sta(*p_neutral(scale[at] * russian_logits + shift[at])) - sta(*russian.p)
        return np.r_[np.concatenate(found), systems.mean() / _SYSTEMS_ERROR]

    return unpack(least_squares(residuals, np.zeros(3 + 2 * len(LANGUAGES))).x)


def anchor_scores(p_input: np.ndarray, p_deleted: np.ndarray, p_reference: np.ndarray) -> np.ndarray:
    """STA of Duplicate, of Delete, and of rewrites that fall just short of the reference half the time."""
    humanlike = formulas.sta(p_reference, p_reference >= p_input, 0.5)
    return np.mean(
        [sta(p_input, p_input, p_reference), sta(p_input, p_deleted, p_reference), humanlike], axis=1
    )


def anchor_targets(published: Published, lang: str) -> np.ndarray:
    humanlike = np.mean([published[run, lang].sta for run in HUMANLIKE])
    return np.array([published[DUPLICATE, lang].sta, published[DELETE, lang].sta, humanlike])


def run_signals(published: Published, deleted: Texts, russian: Judged) -> dict[tuple[str, str], np.ndarray]:
    """The mean FL signals of published runs. Their SIM is known; their flaws are measured on other texts."""

    def flaws(texts: Texts, outputs: Sequence[str]) -> np.ndarray:
        return signals(texts.rows, outputs, texts.references, np.zeros(len(outputs)))[:, 2:]

    inputs, langs = [row.text for row in deleted.rows], deleted.langs()
    sides = {DUPLICATE: inputs, DELETE: deleted.outputs, HUMAN: deleted.references}
    measured = {run: flaws(deleted, outputs) for run, outputs in sides.items()}
    usual_cuts = flaws(russian.texts, russian.texts.outputs)[:, 0].mean()

    def mean_flaws(run: str, lang: str) -> list[float]:
        if run not in measured:
            # Taken to cut as the Russian systems do, and to be half as often tokenised as the references.
            return [usual_cuts, mean_flaws(HUMAN, lang)[1] / 2]
        if lang in PARALLEL:
            return measured[run][langs == lang].mean(axis=0).tolist()
        # Delete finds next to nothing to delete in Japanese.
        copies = published[run, lang].fl == published[DUPLICATE, lang].fl
        return [0 if copies else measured[run][:, 0].mean(), 0]

    return {key: np.r_[1, figures.sim, mean_flaws(*key)] for key, figures in published.items()}


def fit_fluency(means: dict[tuple[str, str], np.ndarray], published: Published) -> Fluency:
    """A ridge regression: each language's coefficients are the common ones plus its own."""
    found, width = np.array(list(means.values())), len(_FL_PENALTIES)
    langs = np.array([lang for _, lang in means])
    design = np.hstack([found, *(found * (langs == lang)[:, None] for lang in LANGUAGES)])
    penalty = np.diag(np.r_[np.zeros(width), np.tile(_FL_PENALTIES, len(LANGUAGES))])
    targets = [published[key].fl for key in means]
    common, *own = np.linalg.solve(design.T @ design + penalty, design.T @ targets).reshape(-1, width)
    return Fluency(coefficients=dict(zip(LANGUAGES, (common + own).round(4).tolist(), strict=True)))

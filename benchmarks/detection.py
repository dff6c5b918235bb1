"""How often `--lang auto` is right, on comments of the toxicity data set that are no test inputs.

    python benchmarks/detection.py

Each language's first 300 comments, after a seeded shuffle, served to design the detector and are left out.
"""

import random
import time
from collections import Counter
from statistics import fmean

import regex

from toolkit.runner.detection import detect_language
from toolkit.sources import datasets
from toolkit.task.rows import normalise

DESIGN_ROWS = 300
MEASURED_ROWS = 1000


def is_in_devanagari(text: str) -> bool:
    return len(regex.findall(r"\p{Devanagari}", text)) > len(regex.findall(r"\p{Latin}", text))


def main() -> None:
    splits = datasets.load_splits(datasets.TEST_INPUTS).values()
    test_inputs = {normalise(text) for columns in splits for text in columns["text"]}
    accuracies, count, seconds = [], 0, 0.0
    print("lang  rows   right  unsure  commonest error")
    for lang, columns in datasets.load_splits(datasets.TOXICITY).items():
        texts = [text for text in columns["text"] if text and normalise(text) not in test_inputs]
        random.Random(1).shuffle(texts)
        texts = texts[DESIGN_ROWS : DESIGN_ROWS + MEASURED_ROWS]
        if lang == "hin":  # a third of that split is plain Hindi
            texts = [text for text in texts if not is_in_devanagari(text)]
        started = time.process_time()
        found = Counter(one.lang if one.is_sure else None for one in map(detect_language, texts))
        seconds, count = seconds + time.process_time() - started, count + len(texts)
        accuracies.append(found.pop(lang, 0) / len(texts))
        unsure = found.pop(None, 0) / len(texts)
        print(f"{lang:4}{len(texts):6}{accuracies[-1]:8.1%}{unsure:8.1%}  {found.most_common(1)}")
    print(f"mean{count:6}{fmean(accuracies):8.1%}  {count / seconds:,.0f} texts a CPU second, with loading")


if __name__ == "__main__":
    main()

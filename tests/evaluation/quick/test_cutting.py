import numpy as np

from evaluation.metrics import Triple
from evaluation.quick.classifier import Classifier
from evaluation.quick.cutting import MAX_CHARACTERS
from evaluation.quick.heads import shipped
from evaluation.quick.readings import Reader


def test_an_overlong_output_is_read_only_up_to_the_limit():
    lengths = []

    def heads(texts):
        lengths.extend(map(len, texts))
        return np.zeros((len(texts), 3))

    reader = Reader(heads, Classifier.read(shipped.FOLDER / shipped.NGRAMS))
    start = "fine" * (MAX_CHARACTERS // 4)
    found = reader.read([Triple("You fool.", start + end, None, "en") for end in ("", " idiot" * 9000)])
    assert max(lengths) == MAX_CHARACTERS and found.output[0] == found.output[1]

"""Tag the 9,000 test inputs with the whole lexicon: reading it, building the matchers and matching."""

import time

from systems.lg_classifier.tagging import tag
from toolkit.lexicon import Lexicon, load_lexicon
from toolkit.splits import load_split

rows = load_split("test").rows
start = time.perf_counter()
terms = load_lexicon()
lexicon = Lexicon(terms)
tagged = sum(tag(row, lexicon) != row.text for row in rows)
seconds = time.perf_counter() - start
print(f"{sum(map(len, terms.values())):,} terms, {len(rows):,} rows, {tagged:,} with tags: {seconds:.2f} s")

"""Tag the 9,000 test inputs with the whole lexicon: reading it, building the matchers and matching."""

import time

from systems.lg_classifier.tagging import tag
from toolkit.sources.lexicon import Lexicon, load_lexicon
from toolkit.sources.splits import load_split

rows = load_split("test").rows
start = time.process_time()
terms = load_lexicon()
lexicon = Lexicon(terms)
tagged = sum(tag(row, lexicon) != row.text for row in rows)
seconds = time.process_time() - start
print(f"{sum(map(len, terms.values())):,} terms, {len(rows):,} rows, {tagged:,} with tags")
print(f"{seconds:.2f} s of processor time, on one thread")

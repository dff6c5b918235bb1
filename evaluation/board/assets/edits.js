// A sentence with its edits and the reader's search marked.

// Scripts that put no spaces between words are compared character by character, and all others word by word.
const UNSPACED = String.raw`[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}]`;
const WORD = String.raw`(?:(?!${UNSPACED})[\p{L}\p{N}\p{M}\u200c\u200d]|['’](?=\p{sc=Latin}))+`;
const CHARACTER = String.raw`\p{RI}{2}|.(?:\p{M}|\p{Emoji_Modifier}|\u200d\p{Extended_Pictographic})*`;
const TOKEN = new RegExp(String.raw`${WORD}|\s+|${CHARACTER}`, "gsu");
const MOST_TOKEN_PAIRS = 4e6;

// The length of the longest common subsequence of each two tails. A word counts more than a space.
function commonLengths(a, b) {
  const common = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const matched = a[i] === b[j] ? common[i + 1][j + 1] + (a[i].trim() ? 4 : 1) : 0;
      common[i][j] = Math.max(common[i + 1][j], common[i][j + 1], matched);
    }
  }
  return common;
}

// The runs that lead from `before` to `after`. Each has a `text`, and the `tag` del or ins unless it is kept.
function editRuns(before, after) {
  const a = before.match(TOKEN) ?? [], b = after.match(TOKEN) ?? [];
  if (before === after || a.length * b.length > MOST_TOKEN_PAIRS) return [{ text: after }];
  const common = commonLengths(a, b);
  const runs = [];
  let removed = "", added = "";
  function endChange() {
    if (removed) runs.push({ tag: "del", text: removed });
    if (added) runs.push({ tag: "ins", text: added });
    removed = added = "";
  }
  function keep(text) {
    endChange();
    if (runs.length && !runs.at(-1).tag) runs.at(-1).text += text;
    else runs.push({ text });
  }

  let i = 0, j = 0;
  while (i < a.length || j < b.length) {
    if (a[i] === b[j]) {
      const isSpaceWithinChange = removed && added && !a[i].trim() && a[i + 1] !== b[j + 1];
      if (isSpaceWithinChange) {
        removed += a[i];
        added += b[j];
      } else keep(a[i]);
      i++;
      j++;
    } else if (j === b.length || (i < a.length && common[i + 1][j] >= common[i][j + 1])) removed += a[i++];
    else added += b[j++];
  }
  endChange();
  return runs;
}

// A pattern for the reader's search, in any case and with any spacing. Null for an empty search.
function searchPattern(text) {
  const literal = text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
  return text ? new RegExp(literal.replace(/\s+/g, "\\s+"), "giu") : null;
}

// A run's text, with <mark> around what lies within `matches`. The run starts at `offset` in its sentence.
function withMatches(text, offset, matches) {
  const parts = [];
  let done = 0;
  for (const match of matches) {
    const start = Math.max(match.index - offset, 0), end = Math.min(match.index + match[0].length - offset, text.length);
    if (start >= end) continue;
    parts.push(text.slice(done, start), html("mark", {}, text.slice(start, end)));
    done = end;
  }
  return [...parts, text.slice(done)];
}

function markedSentence(before, after, pattern) {
  const matches = pattern ? [...after.matchAll(pattern)] : [];
  const runs = editRuns(before, after);
  let offset = 0;
  return runs.map(({ tag, text }, index) => {
    // The non-joiner keeps Arabic letters from joining across a removed and an added word.
    if (tag === "del") return [html("del", {}, text), runs[index + 1]?.tag === "ins" && "\u200c"];
    const content = withMatches(text, offset, matches);
    offset += text.length;
    return tag ? html(tag, {}, content) : content;
  });
}

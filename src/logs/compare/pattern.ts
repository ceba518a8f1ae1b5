/** `*` stands for any text and `?` for one character. Iterative, so no pattern can take long. */
function matchesGlob(text: string, pattern: string): boolean {
  let [at, from, star, resume] = [0, 0, -1, 0];
  while (at < text.length) {
    if (pattern[from] === "*") [star, resume] = [from++, at];
    else if (pattern[from] === "?" || pattern[from] === text[at]) [at, from] = [at + 1, from + 1];
    else if (star >= 0) [from, at] = [star + 1, ++resume];
    else return false;
  }
  return /^\**$/.test(pattern.slice(from));
}

/** The items with exactly this name, or if there are none, those that match it as a pattern in any case. */
export function matching<T>(items: T[], pattern: string, namesOf: (item: T) => string[]): T[] {
  const exact = items.filter((item) => namesOf(item).includes(pattern));
  if (exact.length > 0) return exact;
  const lower = pattern.toLowerCase();
  return items.filter((item) => namesOf(item).some((name) => matchesGlob(name.toLowerCase(), lower)));
}

import { closest, distance } from "fastest-levenshtein";

/** "Did you mean ...?" for a near miss, else the choices. */
export function suggest(wrong: string, choices: readonly string[]): string {
  const lowered = choices.map((choice) => choice.toLowerCase());
  const index = lowered.indexOf(closest(wrong.toLowerCase(), lowered));
  const isNear = distance(wrong.toLowerCase(), lowered[index] ?? "") <= Math.max(2, wrong.length / 2);
  return isNear ? `Did you mean "${choices[index]}"?` : `Choose from ${choices.join(", ")}.`;
}

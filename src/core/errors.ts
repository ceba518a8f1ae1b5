import { closest, distance } from "fastest-levenshtein";

/** Bad input from the user. The message names the file, the cause and the cure; commands exit with 2. */
export class InputError extends Error {
  override readonly name = "InputError";
}

/** "Did you mean ...?" for a near miss, else the choices. */
export function suggest(wrong: string, choices: readonly string[]): string {
  const lowered = choices.map((choice) => choice.toLowerCase());
  const index = lowered.indexOf(closest(wrong.toLowerCase(), lowered));
  const isNear = distance(wrong.toLowerCase(), lowered[index] ?? "") <= Math.max(2, wrong.length / 2);
  return isNear ? `Did you mean "${choices[index]}"?` : `Choose from ${choices.join(", ")}.`;
}

/** What `work` gives, or null if it throws. */
export function orNull<T>(work: () => T): T | null {
  try {
    return work();
  } catch {
    return null;
  }
}

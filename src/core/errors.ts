/** Bad input from the user. The message names the file, the cause and the cure; commands exit with 2. */
export class InputError extends Error {
  override readonly name = "InputError";
}

/** What `work` gives, or null if it throws. */
export function orNull<T>(work: () => T): T | null {
  try {
    return work();
  } catch {
    return null;
  }
}

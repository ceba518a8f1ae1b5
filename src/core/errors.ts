/** Bad input from the user. The message names the file, the cause and the cure; commands exit with 2. */
export class InputError extends Error {
  override readonly name = "InputError";
}

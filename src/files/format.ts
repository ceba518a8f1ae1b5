import { InputError } from "../core/errors";
import { FORMAT } from "../core/plan";
import { isObject } from "./read";

/** Refuses a stored file that a later version wrote. */
export function checkFormat(value: unknown, file: string): void {
  if (isObject(value) && typeof value.format === "number" && value.format > FORMAT) {
    throw new InputError(
      `${file}: format ${value.format} is newer than this Yardstick reads (${FORMAT}). Upgrade yardstick-kit.`,
    );
  }
}

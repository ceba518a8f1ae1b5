/** A reference and its yardstick in one small file. */

import { statSync } from "node:fs";
import { InputError, orNull } from "../core/errors";
import { readIfPresent } from "../files/read";
import { readText } from "../files/text";
import { writeIfChanged } from "../files/write";
import { type Baseline, baselineSchema } from "./recording";

/** Raise it when the sketches, the noise or the seed change. */
const FORMAT = 1;
const MARK = "yardstickDiff";

export function checkGoldenTarget(file: string): void {
  if (statSync(file, { throwIfNoEntry: false })?.size && !readIfPresent(file)?.includes(`"${MARK}"`))
    throw new InputError(`${file} exists and is not a golden file. Name another file for --save.`);
}

export function writeGolden(file: string, baseline: Baseline): void {
  writeIfChanged(file, `${JSON.stringify({ [MARK]: FORMAT, ...baseline })}\n`, "--save");
}

export function readGolden(file: string): Baseline {
  const text = readText(file);
  const value = Object(orNull(() => JSON.parse(text)));
  const { data } = baselineSchema.safeParse(value);
  const isCurrent = (value[MARK] ?? FORMAT) === FORMAT;
  if (isCurrent && data && data.nudged.length === data.reference.tensors.length) return data;
  const cause = isCurrent ? "is not a whole golden file" : "was saved by another version of Yardstick";
  throw new InputError(`${file} ${cause}. Make it again with \`yardstick diff --save\`.`);
}

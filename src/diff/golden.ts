/** A reference and its yardstick in one small file. */

import { statSync } from "node:fs";
import { InputError } from "../core/errors";
import { readIfPresent } from "../files/read";
import { readText } from "../files/text";
import { writeIfChanged } from "../files/write";
import { type Baseline, baselineSchema } from "./readings";

/** Raise it when the sketches, the noise or the seed change. */
const FORMAT = 1;
const MARK = "yardstickDiff";
const SKETCH_LETTERS = 176;

export function checkGoldenTarget(file: string): void {
  if (statSync(file, { throwIfNoEntry: false })?.size && !readIfPresent(file)?.includes(`"${MARK}"`))
    throw new InputError(`${file} exists and is not a golden file. Name another file for --save.`);
}

export function writeGolden(file: string, baseline: Baseline): void {
  writeIfChanged(file, `${JSON.stringify({ [MARK]: FORMAT, ...baseline })}\n`, "--save");
}

export function readGolden(file: string): Baseline {
  const text = readText(file);
  const refusal = (cause: string) =>
    new InputError(`${file} ${cause}. Make it again with \`yardstick diff --save\`.`);
  let value: Record<string, unknown>;
  try {
    value = Object(JSON.parse(text));
  } catch {
    throw refusal("is not a whole golden file");
  }
  if (MARK in value && value[MARK] !== FORMAT) throw refusal("was saved by another version of Yardstick");
  const { data } = baselineSchema.safeParse(value);
  const isWhole = data?.reference.tensors.every(({ weights, gradients, updates }) =>
    [weights, gradients, updates].every((sketches) => sketches.length % SKETCH_LETTERS === 0),
  );
  if (!data || !isWhole || data.nudged.length !== data.reference.tensors.length)
    throw refusal("is not a whole golden file");
  return data;
}

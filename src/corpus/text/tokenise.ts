import { createHash } from "node:crypto";
import { basename } from "node:path";
import { setImmediate } from "node:timers/promises";
import { InputError } from "../../core/errors";
import type { Watch } from "../progress";
import type { AddText, Side } from "../write-corpus";
import { type Reading, readDocuments } from "./documents";
import { HEAD_CHARACTERS } from "./plain";

export interface Input {
  file: string;
  /** Unknown for a pipe. */
  size: number | undefined;
  isValidation: boolean;
}

/** Chance has left a side of the split empty. `share` is the nearest one that does not, on the same documents. */
export class Lopsided extends Error {
  constructor(readonly share: number) {
    super("One side of the split is empty.");
  }
}

/**
 * Adds every input's documents. One is for validation when its hash, as a number in [0, 1), is below `share`.
 * So its copies all fall on one side, and neither the order of the files nor more of them moves it.
 */
export async function tokenise(inputs: Input[], reading: Reading, share: number, add: AddText, watch: Watch) {
  const { onProgress, signal } = watch;
  const piped = inputs.some(({ size }) => size === undefined);
  const total = piped ? 0 : inputs.reduce((sum, { size = 0 }) => sum + size, 0);
  const what = inputs.length === 1 ? basename(inputs[0]?.file ?? "") : `${inputs.length} files`;
  let [done, lowest, highest] = [0, 1, -1];
  const onBytes = (bytes: number) => (done += bytes);
  const sideOf = (text: string): Side => {
    const digest = createHash("sha256").update(text.slice(0, HEAD_CHARACTERS)).digest();
    const position = digest.readUIntBE(0, 6) / 2 ** 48;
    [lowest, highest] = [Math.min(lowest, position), Math.max(highest, position)];
    return position < share ? "val" : "train";
  };
  const withText = new Set<boolean>();
  for (const { file, isValidation } of inputs) {
    for await (const pieces of readDocuments(file, reading, { onBytes, signal })) {
      for (const { text, first } of pieces) {
        const isBlank = first && !text.trim();
        if (!isBlank) withText.add(isValidation);
        add(text, file, first && (isBlank ? "blank" : isValidation ? "val" : sideOf(text)));
      }
      const message = piped ? `tokenising, ${Math.floor(done / 1e6)} MB so far` : `tokenising ${what}`;
      onProgress?.({ message, done: piped ? 0 : Math.round(done), total });
      // Reading may run ahead for long without a turn of the event loop, in which an interrupt is heard.
      await setImmediate(undefined, { signal });
    }
  }
  const empty = inputs.find(({ isValidation }) => !withText.has(isValidation));
  if (empty || inputs.length === 0) {
    throw new InputError(`There is no text in ${empty?.file ?? "the folder"}. Name files that have some.`);
  }
  if (share === 0 || share === 1 || (lowest < share && highest >= share)) return;
  if (lowest >= highest) {
    throw new InputError(
      `${inputs[0]?.file} gives only one distinct document, so none is left for validation. ` +
        "Use --documents paragraph or --documents line, or name validation files with --val.",
    );
  }
  if (!piped) throw new Lopsided(lowest >= share ? lowest + 2 ** -48 : highest);
  throw new InputError(
    "The piped text has so few documents that one side of the split is empty. " +
      "Save it to a file first, or change --val-share.",
  );
}

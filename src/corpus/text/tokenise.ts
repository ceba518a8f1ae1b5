import { basename } from "node:path";
import { setImmediate } from "node:timers/promises";
import { InputError } from "../../errors";
import type { Watch } from "../progress";
import type { DocumentSink } from "../write-corpus";
import { type Reading, readDocuments } from "./documents";
import type { Split } from "./split";

export interface Input {
  file: string;
  /** Unknown for a pipe. */
  size: number | undefined;
  heldOut: boolean;
}

/** Feeds every input's documents to the sink, each to its side of the split. */
export async function tokenise(
  inputs: Input[],
  reading: Reading,
  split: Split,
  sink: DocumentSink,
  { onProgress, signal }: Watch,
): Promise<void> {
  const sized = inputs.every(({ size }) => size !== undefined);
  const total = sized ? inputs.reduce((sum, { size = 0 }) => sum + size, 0) : 0;
  let done = 0;
  const onBytes = (bytes: number): void => {
    done += bytes;
  };
  const withText = new Set<boolean>();
  for (const { file, heldOut } of inputs) {
    for await (const pieces of readDocuments(file, reading, { onBytes, signal })) {
      for (const { text, first } of pieces) {
        if (first && !text.trim()) {
          sink.skip();
          continue;
        }
        if (first) sink.begin(heldOut ? "val" : split.sideOf(text));
        sink.write(text);
        withText.add(heldOut);
      }
      onProgress?.({ message: `tokenising ${basename(file)}`, done: Math.round(done), total });
      // Reading may run ahead for long without a turn of the event loop, in which an interrupt is heard.
      await setImmediate(undefined, { signal });
    }
  }
  const empty = inputs.find(({ heldOut }) => !withText.has(heldOut));
  if (empty || inputs.length === 0) {
    throw new InputError(`There is no text in ${empty?.file ?? "the folder"}. Name files that have some.`);
  }
}

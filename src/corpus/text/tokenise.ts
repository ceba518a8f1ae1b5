import { basename } from "node:path";
import { setImmediate } from "node:timers/promises";
import { InputError } from "../../core/errors";
import type { CorpusProgress, Watch } from "../progress";
import type { DocumentSink } from "../write-corpus";
import { type Reading, readDocuments } from "./documents";
import { MAX_WORD } from "./pieces";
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
        write(sink, text, file);
        withText.add(heldOut);
      }
      onProgress?.(progressOf(inputs, done, total));
      // Reading may run ahead for long without a turn of the event loop, in which an interrupt is heard.
      await setImmediate(undefined, { signal });
    }
  }
  const empty = inputs.find(({ heldOut }) => !withText.has(heldOut));
  if (empty || inputs.length === 0) {
    throw new InputError(`There is no text in ${empty?.file ?? "the folder"}. Name files that have some.`);
  }
}

function write(sink: DocumentSink, text: string, file: string): void {
  try {
    sink.write(text);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new InputError(`${file} has a word of over ${MAX_WORD} characters. Break it up, or take it out.`);
  }
}

function progressOf(inputs: Input[], done: number, total: number): CorpusProgress {
  if (total === 0) return { message: `tokenising, ${Math.floor(done / 1e6)} MB so far`, done: 0, total };
  const what = inputs.length === 1 ? basename(inputs[0]?.file ?? "") : `${inputs.length} files`;
  return { message: `tokenising ${what}`, done: Math.round(done), total };
}

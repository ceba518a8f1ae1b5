/** Files of checksummed protobuf records. They can hold gigabytes of images, so they are read in pieces. */

import { statSync } from "node:fs";
import { InputError, orNull } from "../../core/errors";
import { checkLimit, refusal } from "../messages";
import { readAt } from "../source";
import { CUT_SHORT, type Reading } from "./reading";

const PIECE_BYTES = 2 ** 20;

export function checkedSize(file: string): number {
  const { size } = statSync(file);
  checkLimit(file, size / 2 ** 30, "GiB");
  return size;
}

/** A file's first bytes, or none if it cannot be read. */
export const headOf = (file: string): Buffer => orNull(() => readAt(file, 0, 256)) ?? Buffer.alloc(0);

class CutShort extends Error {}

export interface Cursor {
  at: number;
  take(length: number): Buffer;
}

/** Calls `read` for each record in turn, which takes it from the cursor and throws if it is damaged. */
export function forEachRecord(file: string, reading: Reading, read: (cursor: Cursor) => void): void {
  const [size, cursor] = [checkedSize(file), { at: 0, take }];
  let [piece, pieceAt, start] = [Buffer.alloc(0) as Buffer, 0, 0];
  function take(length: number): Buffer {
    const end = cursor.at + length;
    if (end <= size && end > pieceAt + piece.length)
      [piece, pieceAt] = [readAt(file, cursor.at, Math.max(length, PIECE_BYTES)), cursor.at];
    if (end > pieceAt + piece.length) throw new CutShort();
    cursor.at = end;
    return piece.subarray(end - length - pieceAt, end - pieceAt);
  }
  try {
    for (; start < size; start = cursor.at) read(cursor);
  } catch (error) {
    if (error instanceof InputError || (error as NodeJS.ErrnoException).syscall) throw error;
    const what = `the record at byte ${start} is damaged (${(error as Error).message})`;
    const cure = `Copy the file again, or keep what comes before with \`head -c ${start}\`.`;
    if (!(error instanceof CutShort)) throw refusal({ file }, `${what}. ${cure}`);
    reading.noteFile(CUT_SHORT, file);
  }
}

export function verify(checksum: number, stored: number): void {
  if (checksum >>> 0 !== stored) throw new Error("its checksum is wrong");
}

/** A decoder for one message of a proto2 schema. protobufjs is loaded on first use. `Number` reads its 64-bit integers. */
export function decoder<Message>(schema: string, name: string): (bytes: Uint8Array) => Message {
  let type: import("protobufjs").Type | undefined;
  return (bytes) => {
    type ??= (require("protobufjs") as typeof import("protobufjs")).parse(schema).root.lookupType(name);
    return type.decode(bytes) as Message;
  };
}

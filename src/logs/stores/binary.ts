/** Files of checksummed protobuf records. They can hold gigabytes of images, so they are read in pieces. */

import { statSync } from "node:fs";
import { InputError, orNull } from "../../core/errors";
import { checkLimit } from "../limits";
import { refusal } from "../messages";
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

export class Cursor {
  at = 0;
  private piece: Buffer = Buffer.alloc(0);
  private pieceAt = 0;

  constructor(
    private readonly file: string,
    readonly size: number,
  ) {}

  take(length: number): Buffer {
    const end = this.at + length;
    if (end <= this.size && end > this.pieceAt + this.piece.length)
      [this.piece, this.pieceAt] = [readAt(this.file, this.at, Math.max(length, PIECE_BYTES)), this.at];
    if (end > this.pieceAt + this.piece.length) throw new CutShort();
    this.at = end;
    return this.piece.subarray(end - length - this.pieceAt, end - this.pieceAt);
  }
}

/** Calls `read` for each record in turn, which takes it from the cursor and throws if it is damaged. */
export function forEachRecord(file: string, reading: Reading, read: (cursor: Cursor) => void): void {
  const cursor = new Cursor(file, checkedSize(file));
  let start = 0;
  try {
    for (; start < cursor.size; start = cursor.at) read(cursor);
  } catch (error) {
    if (error instanceof InputError || (error as NodeJS.ErrnoException).syscall) throw error;
    const what = `the record at byte ${start} is damaged (${(error as Error).message})`;
    if (error instanceof CutShort) reading.noteFile(CUT_SHORT, file);
    else
      throw refusal(
        { file },
        `${what}. Copy the file again, or keep what comes before with \`head -c ${start}\`.`,
      );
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

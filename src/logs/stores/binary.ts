/** Files of checksummed protobuf records. They can hold gigabytes of images, so they are read in pieces. */

import { closeSync, openSync, readSync, statSync } from "node:fs";
import { InputError } from "../../core/errors";
import { unreadable } from "../../files/faults";

export const MAX_STORE_BYTES = 4 * 2 ** 30;
const PIECE_BYTES = 2 ** 20;

export const CUT_SHORT = "Read up to the last whole record, as the file is cut short or still being written";

export function checkedSize(file: string): number {
  const { size } = statSync(file);
  if (size <= MAX_STORE_BYTES) return size;
  throw new InputError(
    `${file}: over the limit of ${MAX_STORE_BYTES / 2 ** 30} GiB. Export the metric as CSV.`,
  );
}

/** A file's first bytes, or none if it cannot be read. */
export function headOf(file: string): Buffer {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(file, "r");
    const head = Buffer.alloc(256);
    return head.subarray(0, readSync(descriptor, head));
  } catch {
    return Buffer.alloc(0);
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

class Cursor {
  at = 0;
  private piece = Buffer.alloc(0);
  private pieceAt = 0;

  constructor(
    private readonly descriptor: number,
    readonly size: number,
  ) {}

  /** The next bytes, or null if the file ends first. */
  take(length: number): Buffer | null {
    if (this.at + length > this.size) return null;
    if (this.at + length > this.pieceAt + this.piece.length) {
      const piece = Buffer.allocUnsafe(Math.max(length, Math.min(PIECE_BYTES, this.size - this.at)));
      this.piece = piece.subarray(0, readSync(this.descriptor, piece, 0, piece.length, this.at));
      this.pieceAt = this.at;
      if (this.piece.length < length) return null;
    }
    this.at += length;
    return this.piece.subarray(this.at - length - this.pieceAt, this.at - this.pieceAt);
  }
}

/** Gives the next record, or null if the file ends first. Throws if a checksum fails. */
export type Framing = (cursor: Cursor) => Buffer | null;

/** Visits each whole record in turn. False if the file ends in the middle of one. */
export function forEachRecord(file: string, next: Framing, visit: (record: Buffer) => void): boolean {
  let descriptor: number | undefined;
  let start = 0;
  try {
    descriptor = openSync(file, "r");
    const cursor = new Cursor(descriptor, checkedSize(file));
    for (; start < cursor.size; start = cursor.at) {
      const record = next(cursor);
      if (!record) return false;
      visit(record);
    }
    return true;
  } catch (error) {
    if (error instanceof InputError || (error as NodeJS.ErrnoException).syscall)
      throw unreadable(file, error);
    throw new InputError(
      `${file}: the record at byte ${start} is damaged (${(error as Error).message}). Copy the file again, or keep what comes before with \`head -c ${start}\`.`,
    );
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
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

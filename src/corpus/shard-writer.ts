import { closeSync, fsyncSync, openSync, writeFileSync, writeSync } from "node:fs";
import { basename, join } from "node:path";
import { InputError } from "../core/errors";
import { HEADER_BYTES, shardHeader } from "./shard";

const BUFFER_TOKENS = 1 << 18;

/** Writes one side of the split as shards of at most `capacity` tokens. A document may span two. */
export class ShardWriter {
  /** The shards begun so far, in order. */
  readonly paths: string[] = [];
  private readonly buffer = Buffer.alloc(2 * BUFFER_TOKENS);
  private buffered = 0;
  private inShard = 0;
  private file: number | undefined;

  /** `nameOf` gets the shard's number, from 1. */
  constructor(
    private readonly folder: string,
    private readonly nameOf: (shard: number) => string,
    private readonly capacity: number,
  ) {}

  write(tokens: readonly number[]): void {
    for (const token of tokens) {
      if (this.file === undefined) this.begin();
      this.buffer.writeUInt16LE(token, 2 * this.buffered++);
      if (++this.inShard === this.capacity) this.finish();
      else if (this.buffered === BUFFER_TOKENS) this.flush();
    }
  }

  /** Completes the open shard. Until then its header is blank, so it cannot pass for a whole one. */
  finish(): void {
    if (this.file === undefined) return;
    this.flush();
    writeSync(this.file, shardHeader(this.inShard), 0, HEADER_BYTES, 0);
    fsyncSync(this.file);
    this.close();
  }

  close(): void {
    if (this.file !== undefined) closeSync(this.file);
    this.file = undefined;
  }

  private begin(): void {
    const path = join(this.folder, this.nameOf(this.paths.length + 1));
    const full = `${basename(path)} cannot hold more than ${this.capacity} tokens. Give less validation text.`;
    if (this.paths.includes(path)) throw new InputError(full);
    this.paths.push(path);
    this.file = openSync(path, "w");
    this.inShard = 0;
    writeFileSync(this.file, Buffer.alloc(HEADER_BYTES));
  }

  private flush(): void {
    if (this.file !== undefined) writeFileSync(this.file, this.buffer.subarray(0, 2 * this.buffered));
    this.buffered = 0;
  }
}

import { appendFileSync, writeFileSync } from "node:fs";
import { basename } from "node:path";
import { InputError } from "../core/errors";
import { HEADER_BYTES, shardHeader } from "./shard";

const BUFFER_TOKENS = 1 << 18;

/** Writes one side of the split as shards of at most `capacity` tokens. A document may span two. */
export class ShardWriter {
  /** The shards begun so far, in order. */
  readonly paths: string[] = [];
  private path = "";
  private readonly buffer = Buffer.alloc(2 * BUFFER_TOKENS);
  private buffered = 0;
  private inShard = 0;

  /** `pathOf` gets the shard's number, from 1. */
  constructor(
    private readonly pathOf: (shard: number) => string,
    private readonly capacity: number,
  ) {}

  write(tokens: readonly number[]): void {
    for (const token of tokens) {
      if (this.inShard === 0) this.begin();
      this.buffer.writeUInt16LE(token, 2 * this.buffered++);
      if (++this.inShard === this.capacity) this.finish();
      else if (this.buffered === BUFFER_TOKENS) this.flush();
    }
  }

  /** Completes the open shard. Until then its header is blank, so it cannot pass for a whole one. */
  finish(): void {
    if (this.inShard === 0) return;
    this.flush();
    writeFileSync(this.path, shardHeader(this.inShard), { flag: "r+", flush: true });
    this.inShard = 0;
  }

  private begin(): void {
    this.path = this.pathOf(this.paths.length + 1);
    const full = `${basename(this.path)} cannot hold more than ${this.capacity} tokens. Give less validation text.`;
    if (this.paths.includes(this.path)) throw new InputError(full);
    this.paths.push(this.path);
    writeFileSync(this.path, Buffer.alloc(HEADER_BYTES));
  }

  private flush(): void {
    appendFileSync(this.path, this.buffer.subarray(0, 2 * this.buffered));
    this.buffered = 0;
  }
}

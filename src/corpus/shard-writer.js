"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.ShardWriter = void 0;
const node_fs_1 = require("node:fs");
const node_path_1 = require("node:path");
const errors_1 = require("../errors");
const shard_1 = require("./shard");
const BUFFER_TOKENS = 1 << 18;
/** Writes one side of the split as shards of at most `capacity` tokens. A document may span two. */
class ShardWriter {
  folder;
  nameOf;
  capacity;
  /** The shards begun so far, in order. */
  names = [];
  buffer = Buffer.alloc(2 * BUFFER_TOKENS);
  buffered = 0;
  inShard = 0;
  file;
  /** `nameOf` gets the shard's number, from 1. */
  constructor(folder, nameOf, capacity) {
    this.folder = folder;
    this.nameOf = nameOf;
    this.capacity = capacity;
  }
  write(tokens) {
    for (const token of tokens) {
      if (this.file === undefined) this.begin();
      this.buffer.writeUInt16LE(token, 2 * this.buffered++);
      if (++this.inShard === this.capacity) this.finish();
      else if (this.buffered === BUFFER_TOKENS) this.flush();
    }
  }
  /** Completes the open shard. Until then its header is blank, so it cannot pass for a whole one. */
  finish() {
    if (this.file === undefined) return;
    this.flush();
    (0, node_fs_1.writeSync)(this.file, (0, shard_1.shardHeader)(this.inShard), 0, shard_1.HEADER_BYTES, 0);
    (0, node_fs_1.fsyncSync)(this.file);
    this.close();
  }
  close() {
    if (this.file !== undefined) (0, node_fs_1.closeSync)(this.file);
    this.file = undefined;
  }
  begin() {
    const name = this.nameOf(this.names.length + 1);
    if (this.names.includes(name)) {
      throw new errors_1.InputError(
        `${name} cannot hold more than ${this.capacity} tokens. Hold out less text.`,
      );
    }
    this.names.push(name);
    this.file = (0, node_fs_1.openSync)((0, node_path_1.join)(this.folder, name), "w");
    this.inShard = 0;
    (0, node_fs_1.writeFileSync)(this.file, Buffer.alloc(shard_1.HEADER_BYTES));
  }
  flush() {
    if (this.file !== undefined)
      (0, node_fs_1.writeFileSync)(this.file, this.buffer.subarray(0, 2 * this.buffered));
    this.buffered = 0;
  }
}
exports.ShardWriter = ShardWriter;

import { createReadStream, statSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { InputError } from "../core/errors";
import type { Shard } from "../core/plan";
import { unreadable } from "../files/read";
import { sha256Of } from "./hash";
import type { Watch } from "./progress";
import { packingOf } from "./signatures";

/** A modded-nanogpt shard: 256 little-endian int32 (magic, version, token count, zeros), then uint16 tokens. */
export const HEADER_BYTES = 1024;
export const MAX_SHARD_TOKENS = 2 ** 31 - 1;
const MAGIC = 20240520;
const VERSION = 1;
const LLAMA_MAGIC = 20240801;

const MAKE_SHARDS = "Make shards from text with `yardstick corpus`.";

export function shardHeader(tokens: number): Buffer {
  const header = Buffer.alloc(HEADER_BYTES);
  for (const [index, value] of [MAGIC, VERSION, tokens].entries()) header.writeInt32LE(value, 4 * index);
  return header;
}

/** Checks each shard's header and length, and only then hashes them, so that a bad one is refused at once. */
export async function inspectShards(paths: string[], watch: Watch): Promise<Shard[]> {
  const shards: Shard[] = [];
  for (const path of paths) {
    const { start, size } = await readStart(path);
    const fault = formatFault(start) ?? headerFault(start, size);
    if (fault) throw new InputError(`${path} ${fault}`);
    shards.push({ path, sha256: "", tokens: start.readInt32LE(8) });
  }
  for (const shard of shards) shard.sha256 = await sha256Of(shard.path, watch);
  return shards;
}

export async function readStart(path: string): Promise<{ start: Buffer; size: number }> {
  try {
    const start = await buffer(createReadStream(path, { end: HEADER_BYTES - 1 }));
    return { start, size: statSync(path).size };
  } catch (error) {
    throw unreadable(path, error);
  }
}

function formatFault(start: Buffer): string | undefined {
  const packing = packingOf(start);
  const magic = start.length >= 4 ? start.readInt32LE(0) : undefined;
  if (magic === MAGIC) return undefined;
  if (packing) return `is not a token shard: its format is ${packing.name}. ${packing.cure}`;
  if (magic === undefined) return `is not a token shard: it has ${start.length} bytes. ${MAKE_SHARDS}`;
  if (magic === LLAMA_MAGIC) return `holds 32-bit Llama 3 tokens; 16-bit ones are needed. ${MAKE_SHARDS}`;
  const hint = "text files and nanoGPT's .bin files have no header";
  return `is not a token shard: its magic number is ${magic}, not ${MAGIC} (${hint}). ${MAKE_SHARDS}`;
}

function headerFault(start: Buffer, size: number): string | undefined {
  if (size < HEADER_BYTES) return `is cut short within its header. Copy or download it again.`;
  const version = start.readInt32LE(4);
  if (version !== VERSION) return `has shard version ${version}; only ${VERSION} can be read. ${MAKE_SHARDS}`;
  const tokens = start.readInt32LE(8);
  if (tokens <= 0) return `has a header that counts ${tokens} tokens. ${MAKE_SHARDS}`;
  const expected = HEADER_BYTES + 2 * tokens;
  if (size === expected) return undefined;
  const state = size < expected ? "is cut short" : "is too long";
  return `${state}: its ${tokens} tokens need ${expected} bytes, and it has ${size}. Copy or download it again.`;
}

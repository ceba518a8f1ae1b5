import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { scratchFolder, write } from "../../testing/scratch";
import { HEADER_BYTES, shardHeader } from "../shard";

const HUB_VARIABLES = [
  "HF_TOKEN",
  "HUGGING_FACE_HUB_TOKEN",
  "HF_HUB_DISABLE_IMPLICIT_TOKEN",
  "HF_TOKEN_PATH",
  "HF_HUB_CACHE",
  "HUGGINGFACE_HUB_CACHE",
  "HF_HUB_OFFLINE",
  "HF_DATASETS_OFFLINE",
  "TRANSFORMERS_OFFLINE",
];

/** A folder for the current test, with caches of its own and none of the user's hub credentials. */
export function sandbox(): string {
  const folder = scratchFolder();
  for (const name of HUB_VARIABLES) vi.stubEnv(name, undefined);
  vi.stubEnv("YARDSTICK_CACHE", join(folder, "cache"));
  vi.stubEnv("HF_HOME", join(folder, "hf"));
  onTestFinished(() => {
    vi.unstubAllEnvs();
  });
  return folder;
}

export function put(folder: string, name: string, content: string | Uint8Array): string {
  return write(join(folder, name), content);
}

/** A shard whose tokens differ with `seed`. */
export function shardBytes(tokens: number, seed = 0): Buffer {
  const body = Uint16Array.from({ length: tokens }, (_, i) => (i * i + 7 * i + seed) % 2039);
  return Buffer.concat([shardHeader(tokens), Buffer.from(body.buffer)]);
}

export function tokensIn(...shards: string[]): number[] {
  return shards.flatMap((shard) => {
    const body = readFileSync(shard).subarray(HEADER_BYTES);
    return Array.from({ length: body.length / 2 }, (_, i) => body.readUInt16LE(2 * i));
  });
}

import { mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { lock } from "proper-lockfile";

/** A holder refreshes its lock twice in this time, so an older lock was left by a killed command. */
const STALE_MS = 10_000;
const POLL_MS = 200;

/** `onWait` is called once, if another command holds the lock. */
type LockOptions = { signal?: AbortSignal; onWait?: () => void };

/** Runs `work` while holding the lock at `path`, after waiting for any other command that holds it. */
export async function withLock<T>(path: string, options: LockOptions, work: () => Promise<T>): Promise<T> {
  await mkdir(dirname(path), { recursive: true });
  // A suspended machine loses its lock. That must not crash it: what it writes is atomic, or checked by hash.
  const settings = { lockfilePath: path, realpath: false, stale: STALE_MS, onCompromised() {} };
  for (let tries = 0; ; tries++) {
    const release = await lock(path, settings).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ELOCKED") throw error;
    });
    try {
      if (release) return await work();
    } finally {
      await release?.().catch(() => {});
    }
    if (tries === 0) options.onWait?.();
    await sleep(POLL_MS, undefined, { signal: options.signal });
  }
}

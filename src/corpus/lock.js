"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.withLock = withLock;
const promises_1 = require("node:fs/promises");
const node_path_1 = require("node:path");
const promises_2 = require("node:timers/promises");
const proper_lockfile_1 = require("proper-lockfile");
/** A holder refreshes its lock twice in this time, so an older lock was left by a killed command. */
const STALE_MS = 10_000;
const POLL_MS = 200;
/** Runs `work` while holding the lock at `path`, after waiting for any other command that holds it. */
async function withLock(path, options, work) {
  const release = await acquire(path, options);
  try {
    return await work();
  } finally {
    await release().catch(() => {});
  }
}
async function acquire(path, { signal, onWait }) {
  await (0, promises_1.mkdir)((0, node_path_1.dirname)(path), { recursive: true });
  for (let tries = 0; ; tries++) {
    try {
      // A suspended machine loses its lock. That must not crash it: what it wrote is checked by hash.
      const onCompromised = () => {};
      return await (0, proper_lockfile_1.lock)(path, {
        lockfilePath: path,
        realpath: false,
        stale: STALE_MS,
        onCompromised,
      });
    } catch (error) {
      if (error.code !== "ELOCKED") throw error;
    }
    if (tries === 0) onWait?.();
    await (0, promises_2.setTimeout)(POLL_MS, undefined, { signal });
  }
}

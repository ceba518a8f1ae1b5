/** Takes a fresh clone to a built one. It runs before `npm ci`, and so imports no package. */

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./stamp.mjs";

const readJson = (...parts) => JSON.parse(readFileSync(join(root, ...parts), "utf8"));

function isCurrent([folder, { version, optional, devOptional, link }]) {
  if (optional || devOptional) return true;
  if (!existsSync(join(root, folder, "package.json"))) return false;
  return link || !folder || readJson(folder, "package.json").version === version;
}

export async function setUp() {
  if (!process.features.require_module) {
    console.error(`Yardstick needs Node 20.19, 22.12 or later, and this is ${process.version}.`);
    process.exit(2);
  }
  if (!Object.entries(readJson("package-lock.json").packages).every(isCurrent)) {
    console.error("Installing npm packages");
    const args = ["ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"];
    const windows = process.platform === "win32"; // There, npm is a batch file.
    const { status } = spawnSync("npm", args, { cwd: root, stdio: ["ignore", 2, 2], shell: windows });
    if (status !== 0) process.exit(1);
  }
  await import("./build.mjs");
}

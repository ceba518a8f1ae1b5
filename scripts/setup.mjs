/** Takes a fresh clone to a built one. It runs before `npm ci`, and so imports no package. */

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "./stamp.mjs";

const readJson = (...parts) => JSON.parse(readFileSync(join(root, ...parts), "utf8"));

function checkNode() {
  if (process.features.require_module) return;
  console.error(`Yardstick needs Node 20.19, 22.12 or later, and this is ${process.version}.`);
  process.exit(2);
}

function packagesAreCurrent() {
  return Object.entries(readJson("package-lock.json").packages).every(
    ([folder, { version, optional, devOptional, link }]) =>
      optional ||
      devOptional ||
      (existsSync(join(root, folder, "package.json")) &&
        (link || !folder || readJson(folder, "package.json").version === version)),
  );
}

function installPackages() {
  console.error("Installing npm packages");
  const args = ["ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"];
  const windows = process.platform === "win32"; // There, npm is a batch file.
  const { status } = spawnSync("npm", args, { cwd: root, stdio: ["ignore", 2, 2], shell: windows });
  if (status !== 0) process.exit(1);
}

export async function setUp() {
  checkNode();
  if (!packagesAreCurrent()) installPackages();
  await import("./build.mjs");
}

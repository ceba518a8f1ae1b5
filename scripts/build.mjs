/** Builds `dist/`, skipping each part whose inputs have not changed. */

import { spawnSync } from "node:child_process";
import { chmodSync, existsSync, rmSync } from "node:fs";
import { join, relative } from "node:path";
import { filesBelow, root, whenChanged } from "./stamp.mjs";

const dist = join(root, "dist");
const vendor = join(dist, "vendor");
const buildInfo = join(dist, ".tsbuildinfo");
const inRoot = (...files) => files.map((file) => join(root, file));

const vendorInputs = inRoot("package-lock.json", "scripts/vendor.mjs", "scripts/notices.mjs");
await whenChanged(join(vendor, ".stamp"), vendorInputs, async () => {
  console.error("Bundling danfojs and plotly");
  await (await import("./vendor.mjs")).buildVendor(vendor);
});

const sources = filesBelow(join(root, "src")).filter((file) => !file.endsWith(".test.ts"));
const settings = inRoot("package-lock.json", "tsconfig.json", "tsconfig.build.json");
await whenChanged(join(dist, ".stamp"), [...sources, ...settings], () => {
  console.error("Compiling TypeScript");
  // The command loads every file in `cli/commands`, so the output of a deleted source would live on.
  for (const file of filesBelow(dist)) {
    const source = join(root, "src", relative(dist, file).replace(/\.(d\.ts|js)$/, ".ts"));
    if (!file.startsWith(vendor) && file !== buildInfo && !existsSync(source)) rmSync(file);
  }
  // By path: `node_modules/.bin/tsc` may be the older compiler that comes with tslab.
  const tsc = join(root, "node_modules/typescript/bin/tsc");
  const args = [tsc, "-p", "tsconfig.build.json", "--incremental", "--tsBuildInfoFile", buildInfo];
  const { status } = spawnSync(process.execPath, args, { cwd: root, stdio: ["ignore", 2, 2] });
  if (status !== 0) process.exit(1);
  chmodSync(join(dist, "cli/main.js"), 0o755);
});

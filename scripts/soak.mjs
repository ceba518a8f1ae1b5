/** `npm run soak [-- --kills N --seed N --workload training|command]`: the test of kills, at length. */

import { spawnSync } from "node:child_process";
import { parseArgs } from "node:util";
import { root } from "./stamp.mjs";

const text = { type: "string" };
const { values } = parseArgs({ options: { kills: text, seed: text, workload: text } });
const env = { ...process.env, YARDSTICK_SOAK: JSON.stringify({ kills: 200, seed: 1, ...values }) };
const args = ["node_modules/vitest/vitest.mjs", "run", "src/launch/kills.test.ts"];
process.exitCode = spawnSync(process.execPath, args, { cwd: root, env, stdio: "inherit" }).status ?? 1;

/**
 * `npm test`: set up, then vitest (TypeScript, notebooks, browser) and pytest, side by side.
 * `--slow` adds the slowest end-to-end tests, and `--lint` the linters and type checkers.
 * With `--no-skips`, a skipped test is a failure unless it needs a GPU.
 */

import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { setUp } from "./setup.mjs";
import { root } from "./stamp.mjs";

/** These train or start torch many times over. vitest and pytest, called directly, run them like any other. */
const SLOW = [
  "python/tests/test_bench.py",
  "python/tests/test_parallel.py",
  "src/diff/diff.test.ts",
  "src/diff/packed.test.ts",
  "src/examples.test.ts",
  "src/finetuning.test.ts",
  "src/launch/backends/hf-jobs/backend.test.ts",
  "src/launch/backends/slurm/backend.test.ts",
  "src/launch/exchange/export.test.ts",
  "src/launch/fit.test.ts",
  "src/launch/kills.test.ts",
  "src/package.test.ts",
  "src/report/rerun.test.ts",
  "src/store/attempts.test.ts",
  "src/verdict/kinds.test.ts",
];

const { values: flags } = parseArgs({
  options: { slow: { type: "boolean" }, lint: { type: "boolean" }, "no-skips": { type: "boolean" } },
});

await setUp();
const { execa } = await import("execa");
const { setUpPython } = await import("../dist/launch/python/packages.js");
const { hasGpu } = await import("../dist/core/gpu.js");

const sets = ["base", "command", "lab", "dev", "examples", "finetuning", ...(hasGpu() ? ["cuda"] : [])];
const python = await setUpPython(sets, { onMessage: console.error });

const env = { ...python.env, YARDSTICK_PYTHON: python.executable };
const problems = [];

/** Prints the output in one piece at the end, since vitest is printing too. */
async function check(name, program, args, options = {}) {
  const settings = { cwd: root, env, stdin: "ignore", all: true, reject: false, ...options };
  const { failed, all = "", durationMs } = await execa(program, args, settings);
  console.error(`\n== ${name} ${failed ? "failed" : "passed"} in ${Math.round(durationMs / 1000)} s\n${all}`);
  if (failed) problems.push(`${name} failed`);
}

const node = (name, script, args = [], options = {}) =>
  check(name, process.execPath, [join("node_modules", script), ...args], options);
const inPython = (...args) =>
  check(args[0], python.executable, ["-m", ...args], { cwd: join(root, "python") });

/** Both runners write JUnit XML, where a skipped test's element holds a `skipped` one. */
function skipsWithoutGpu(junitFile) {
  return readFileSync(junitFile, "utf8")
    .split("<testcase ")
    .filter((test) => /<skipped/.test(test))
    .map((test) =>
      [...test.matchAll(/\b(?:name|message)="(.*?)"/g)]
        .slice(0, 2)
        .map((match) => match[1])
        .join(": "),
    )
    .filter((test) => !/gpu|cuda/i.test(test));
}

async function lint() {
  await node("biome", "@biomejs/biome/bin/biome", ["check", "--error-on-warnings"]);
  await node("tsc", "typescript/bin/tsc");
  await node("imports", "dependency-cruiser/bin/dependency-cruise.mjs", ["src"]);
  const ruffed = ["--config", "pyproject.toml", ".", "../examples", "../src"];
  await inPython("ruff", "check", ...ruffed);
  await inPython("ruff", "format", "--check", ...ruffed);
  await inPython("mypy");
  const layers = join(dirname(python.executable), "lint-imports");
  await check("layers", layers, ["--no-cache"], { cwd: join(root, "python") });
}

const folder = mkdtempSync(join(tmpdir(), "yardstick-junit-"));
const junit = ["vitest.xml", "pytest.xml"].map((name) => join(folder, name));
const leftOut = flags.slow ? [] : SLOW;

function vitest() {
  const reports = ["--reporter=default", "--reporter=junit", `--outputFile=${junit[0]}`];
  const args = ["run", ...reports, ...leftOut.map((file) => `--exclude=${file}`)];
  return node("vitest", "vitest/vitest.mjs", args, { stdout: "inherit", stderr: "inherit" });
}

/** These mostly keep one core busy, and fill the time in which vitest's tests wait. */
async function everythingElse() {
  if (flags.lint) await lint();
  const ignored = leftOut.map((file) => `--ignore=${join(root, file)}`);
  await inPython("pytest", "-rs", `--junitxml=${junit[1]}`, ...ignored);
}

await Promise.all([vitest(), everythingElse()]);
if (leftOut.length > 0) console.error(`\nSkipped without \`npm test -- --slow\`:\n  ${leftOut.join("\n  ")}`);
if (flags["no-skips"]) {
  const skipped = [...leftOut, ...junit.filter(existsSync).flatMap(skipsWithoutGpu)];
  problems.push(...skipped.map((test) => `skipped: ${test}`));
}
rmSync(folder, { recursive: true });

console.error(problems.length > 0 ? `\n${problems.join("\n")}` : "\nAll checks passed.");
process.exitCode = problems.length > 0 ? 1 : 0;

/**
 * `npm test`: set up, then vitest (TypeScript, notebooks, browser) and pytest.
 * With `--no-skips`, a skipped test is a failure unless it needs a GPU. With `--lint`, linters and type
 * checkers run first.
 */

import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { setUp } from "./setup.mjs";
import { root } from "./stamp.mjs";

const { values: flags } = parseArgs({
  options: { "no-skips": { type: "boolean" }, lint: { type: "boolean" } },
});

await setUp();
const { execa } = await import("execa");
const { setUpPython } = await import("../dist/launch/python/packages.js");
const { hasGpu } = await import("../dist/core/gpu.js");

const sets = ["base", "command", "lab", "dev", "examples", "finetuning", ...(hasGpu() ? ["cuda"] : [])];
const python = await setUpPython(sets, { onMessage: console.error });

const problems = [];

async function check(name, program, args, cwd = root) {
  console.error(`\n== ${name}`);
  const env = { ...python.env, YARDSTICK_PYTHON: python.executable };
  const { failed } = await execa(program, args, { cwd, env, stdio: "inherit", reject: false });
  if (failed) problems.push(`${name} failed`);
}

const node = (name, script, ...args) =>
  check(name, process.execPath, [join("node_modules", script), ...args]);
const inPython = (...args) => check(args[0], python.executable, ["-m", ...args], join(root, "python"));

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

if (flags.lint) {
  await node("biome", "@biomejs/biome/bin/biome", "check", "--error-on-warnings");
  await node("tsc", "typescript/bin/tsc");
  await node("imports", "dependency-cruiser/bin/dependency-cruise.mjs", "src");
  const ruffed = ["--config", "pyproject.toml", ".", "../examples", "../src"];
  await inPython("ruff", "check", ...ruffed);
  await inPython("ruff", "format", "--check", ...ruffed);
  await inPython("mypy");
}

const folder = mkdtempSync(join(tmpdir(), "yardstick-junit-"));
const junit = ["vitest.xml", "pytest.xml"].map((name) => join(folder, name));
await node(
  "vitest",
  "vitest/vitest.mjs",
  "run",
  "--reporter=default",
  "--reporter=junit",
  `--outputFile=${junit[0]}`,
);
await inPython("pytest", "-rs", `--junitxml=${junit[1]}`);
if (flags["no-skips"]) {
  problems.push(
    ...junit
      .filter(existsSync)
      .flatMap(skipsWithoutGpu)
      .map((test) => `skipped: ${test}`),
  );
}
rmSync(folder, { recursive: true });

console.error(problems.length > 0 ? `\n${problems.join("\n")}` : "\nAll checks passed.");
process.exitCode = problems.length > 0 ? 1 : 0;

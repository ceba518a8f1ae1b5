/**
 * Installs the package as a user would, outside the checkout and in a path with a space, and runs `init`,
 * `report` and `lab` there. From `npm pack`; or, with `--git`, from the last commit of this repository.
 */

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { execa } from "execa";
import { root } from "./stamp.mjs";

const SIZE_LIMIT = 5e6;
const SMALL_STUDY = {
  model: "gpt-tiny",
  corpus: "sotu",
  seeds: 2,
  arms: ["ref", "flash"],
  recipe: { steps: 20, warmup: 5, batch: 2, context: 32, evalEvery: 10, evalBatches: 1 },
};

const scratch = mkdtempSync(join(tmpdir(), "yardstick-package-"));
const project = mkdtempSync(join(scratch, "my project "));
const study = join(scratch, "my study");
const installed = join(project, "node_modules/yardstick-kit");
const inProject = execa({ cwd: project, stderr: "inherit" });
const yardstick = (...args) => inProject(join(project, "node_modules/.bin/yardstick"), args);

async function pack() {
  const { stdout } = await execa({ cwd: root })`npm pack --json --pack-destination ${scratch}`;
  const [{ filename, size, unpackedSize }] = JSON.parse(stdout);
  console.log(`The tarball has ${size} bytes, and ${unpackedSize} unpacked.`);
  assert(size < SIZE_LIMIT, "the tarball is too large");
  return join(scratch, filename);
}

/** Every path in the installed package, with the time of its last change. */
function snapshot() {
  const paths = readdirSync(installed, { recursive: true });
  return paths.map((path) => [path, statSync(join(installed, path)).mtimeMs]);
}

async function checkReport() {
  await yardstick("init", study);
  writeFileSync(join(study, "study.json"), JSON.stringify(SMALL_STUDY));
  const cells = [{ cell_type: "code", source: 'import fs from "fs"; console.log(fs.existsSync("."));' }];
  writeFileSync(join(study, "notebooks/9-mine.ipynb"), JSON.stringify({ cells }));
  await yardstick("report", study);
  const { comparisons } = JSON.parse(readFileSync(join(study, "verdicts.json"), "utf8"));
  assert.deepEqual(comparisons[0].n, { reference: 2, candidate: 2 });
  assert.match(readFileSync(join(study, "report.html"), "utf8"), /class="ys-plot"/);

  // Without notebooks of its own, a study is run by those inside the package.
  rmSync(join(study, "notebooks"), { recursive: true });
  await yardstick("report", study);
}

async function checkLab() {
  const lab = yardstick("lab", "cpu", "--no-browser");
  try {
    const { value: line } = await lab[Symbol.asyncIterator]().next();
    const { origin, search } = new URL(line);
    const get = async (path) => (await fetch(origin + path + search)).json();
    assert("yardstick" in (await get("/api/kernelspecs")).kernelspecs);
    assert((await get("/api/contents/notebooks")).content.length > 0);
  } finally {
    lab.kill();
    await lab;
  }
}

try {
  const source = process.argv.includes("--git") ? `git+${pathToFileURL(root)}` : await pack();
  writeFileSync(join(project, "package.json"), "{}");
  await inProject`npm install --no-audit --no-fund --loglevel=error ${source}`;
  for (const file of ["LICENSE", "dist/vendor/NOTICES.txt"]) assert(existsSync(join(installed, file)), file);
  const before = snapshot();
  assert.match((await yardstick("--version")).stdout, /^\d+\.\d+\.\d+/);
  await checkReport();
  await checkLab();
  assert.deepEqual(snapshot(), before, "something was written into the installed package");
  console.log("The installed package works.");
} finally {
  rmSync(scratch, { recursive: true, force: true });
}

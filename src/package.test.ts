/** The package as a user installs it: from `npm pack`, outside the checkout, in a path with a space. */

import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { afterEach, beforeAll, expect, it } from "vitest";
import { packagePath } from "./core/paths";
import { scratchFolder, write } from "./testing/scratch";

const SMALL_STUDY = {
  model: "gpt-tiny",
  corpus: "sotu",
  seeds: 2,
  arms: ["ref", "flash"],
  recipe: { steps: 20, warmup: 5, batch: 2, context: 32, evalEvery: 10, evalBatches: 1 },
};

const project = scratchFolder();
const installed = join(project, "node_modules/yardstick-kit");
/** Without ours, so that it finds its own Python. */
const env = Object.fromEntries(
  Object.keys(process.env).flatMap((name) => (/^(YARDSTICK_)?PYTHON/.test(name) ? [[name, undefined]] : [])),
);
const inProject = execa({ cwd: project, env });
const yardstick = (...args: string[]) => inProject(join(project, "node_modules/.bin/yardstick"), args);

const timesOfChange = () =>
  readdirSync(installed, { recursive: true, encoding: "utf8" }).map((path) => [
    path,
    statSync(join(installed, path)).mtimeMs,
  ]);

let [tarballBytes, asInstalled] = [0, [] as unknown[]];

beforeAll(async () => {
  const { stdout } = await execa({ cwd: packagePath() })`npm pack --json --pack-destination ${project}`;
  const [{ filename, size }] = JSON.parse(stdout);
  write(join(project, "package.json"), "{}");
  await inProject`npm install --no-audit --no-fund --loglevel=error ${join(project, filename)}`;
  [tarballBytes, asInstalled] = [size, timesOfChange()];
});

afterEach(() => expect(timesOfChange(), "nothing is written into the package").toEqual(asInstalled));

it("is small, and has its licences and its version", async () => {
  expect(tarballBytes).toBeLessThan(5e6);
  for (const file of ["LICENSE", "dist/vendor/NOTICES.txt"])
    expect(existsSync(join(installed, file)), file).toBe(true);
  expect((await yardstick("--version")).stdout).toMatch(/^\d+\.\d+\.\d+/);
});

it("reports a study with the user's notebooks, and with its own", { timeout: 600_000 }, async () => {
  const study = join(scratchFolder(), "my study");
  await yardstick("init", study);
  write(join(study, "study.json"), JSON.stringify(SMALL_STUDY));
  const cells = [{ cell_type: "code", source: 'import fs from "fs"; console.log(fs.existsSync("."));' }];
  write(join(study, "notebooks/9-mine.ipynb"), JSON.stringify({ cells }));
  await yardstick("report", study);
  const { comparisons } = JSON.parse(readFileSync(join(study, "verdicts.json"), "utf8"));
  expect(comparisons[0].n).toEqual({ reference: 2, candidate: 2 });
  for (const made of ["notebooks", "report.html"]) rmSync(join(study, made), { recursive: true });
  await yardstick("report", study);
  expect(readFileSync(join(study, "report.html"), "utf8")).toContain('class="ys-plot"');
});

it("serves its notebooks and its kernel in JupyterLab", async () => {
  const lab = yardstick("lab", "cpu", "--no-browser");
  try {
    const { value: line } = await lab[Symbol.asyncIterator]().next();
    const { origin, search } = new URL(line);
    const get = async (path: string) => (await fetch(origin + path + search)).json();
    expect((await get("/api/kernelspecs")).kernelspecs).toHaveProperty("yardstick");
    expect((await get("/api/contents/notebooks")).content).not.toHaveLength(0);
  } finally {
    lab.kill();
    await lab;
  }
});

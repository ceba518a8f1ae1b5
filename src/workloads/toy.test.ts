import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { packagePath } from "../core/paths";
import { Checkout } from "../testing/releases/checkout";
import { scratchFolder, write } from "../testing/scratch";

const read = (path: string): string => readFileSync(packagePath(path), "utf8");
const compile = (source: string): string => transformSync(source, { loader: "ts", format: "cjs" }).code;

/** A copy of the package with the toy's two files, each listed in its table. */
function packageWithToy(): Checkout {
  const root = scratchFolder();
  for (const part of ["package.json", "data/paper.json", "dist", "python/yardstick", "python/requirements"])
    cpSync(packagePath(part), join(root, part), {
      recursive: true,
      filter: (path) => !/dist.vendor|\.d\.ts$/.test(path),
    });
  symlinkSync(packagePath("node_modules"), join(root, "node_modules"));
  const table = read("src/workloads/index.ts").replace("WORKLOADS = [", "$&toy, ");
  const kinds = read("python/yardstick/kinds.py").replace(
    "KINDS = {",
    '$& "toy": Kind("yardstick.workloads.toy:Toy"),',
  );
  write(join(root, "dist/workloads/testing/toy.js"), compile(read("src/workloads/testing/toy.ts")));
  write(join(root, "dist/workloads/index.js"), compile(`import { toy } from "./testing/toy";\n${table}`));
  write(join(root, "python/yardstick/workloads/toy.py"), read("src/workloads/testing/toy.py"));
  write(join(root, "python/yardstick/kinds.py"), kinds);
  return new Checkout(root, scratchFolder());
}

test("a new workload is one file in each language, and a line in each table", async () => {
  const [toy, dir] = [packageWithToy(), scratchFolder()];
  const arms = ["ref", { name: "slow", optimizer: "ref", recipe: { lr: 1e-4 } }];
  const settings = { slope: 2, metric: "mae", margin: 0.05, seeds: 4, arms };
  write(join(dir, "study.json"), JSON.stringify(settings));
  await toy.command("run", dir, "--workers", "1");

  const results = await toy.load(dir);
  const ends = (arm: string) =>
    results.runs.filter((run) => run.arm === arm).map(({ val }) => val.values.at(-1) as number);
  expect([results.plan.workload, results.runs.length]).toEqual(["toy", 8]);
  expect(Math.max(...ends("ref"))).toBeLessThan(Math.min(0.3, ...ends("slow")));
  expect(toy.ys.compareStudy(results)).toMatchObject([{ candidate: "slow", answer: "no" }]);

  write(join(dir, "study.json"), JSON.stringify({ ...settings, slope: 3 }));
  expect((await toy.load(dir)).pending).toHaveLength(8);
}, 600_000);

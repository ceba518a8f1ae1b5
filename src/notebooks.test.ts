import { readdirSync, readFileSync } from "node:fs";
import { runInThisContext } from "node:vm";
import { transformSync } from "esbuild";
import { describe, expect, test } from "vitest";
import { packagePath } from "./core/paths";
import type { Results } from "./core/results";
import { controlledStudy, sweep } from "./flashoptim/testing/studies";
import { type Block, isBlank } from "./html/blocks";
import * as library from "./index";
import { loadOriginFolder } from "./logs/origin";
import { readNotebook } from "./notebook/files";
import { syntheticResults } from "./store/testing/synthetic";
import { lacksShared, sharedPath } from "./testing/needs";

interface Cell {
  cell_type: "code" | "markdown";
  source: string[];
  outputs?: unknown[];
}

const NAMES = readdirSync(packagePath("notebooks")).filter((file) => file.endsWith(".ipynb"));

function cellsOf(name: string): Cell[] {
  return JSON.parse(readFileSync(packagePath("notebooks", name), "utf8")).cells;
}

/**
 * The titles of the figures and tables that a notebook draws for these results. Its cells run in this
 * process, which is quick enough to try many studies; the report's tests run them in a kernel.
 */
async function titlesShown(name: string, results: Results): Promise<string[]> {
  const shown: Block[] = [];
  const show = (...things: Block[]) => shown.push(...things.flat());
  const code = readNotebook(packagePath("notebooks", name)).cells.flatMap(({ kind, source }) =>
    kind === "code" ? source : [],
  );
  const body = code.join("\n").replace('import * as ys from "yardstick-kit";', "");
  const script = transformSync(`(async (ys) => {${body}\n})`, { loader: "ts" }).code;
  await runInThisContext(script)({ ...library, openStudy: () => null, run: async () => results, show });
  return shown.flatMap((block) =>
    typeof block === "object" && block && "title" in block && !isBlank(block) ? [block.title] : [],
  );
}

test.each(NAMES)("%s opens with its question, and has short cells and no outputs", (name) => {
  const cells = cellsOf(name);
  expect(cells[0]?.source[0]).toMatch(/^# .*\?\n?$/);
  for (const cell of cells.filter(({ cell_type }) => cell_type === "code")) {
    expect(cell.outputs).toEqual([]);
    expect(cell.source.length).toBeLessThanOrEqual(8);
  }
});

test.each([
  ["2-memory", "Bytes per parameter"],
  ["1-seed-noise", "flash − ref: the gap against seed noise"],
  ["3-companding", "Variances that round to zero"],
  ["4-paper", "Weight splitting"],
  ["5-ranking", "The gap against memory"],
  ["6-your-logs", "each seed's final gap"],
])("%s draws “%s”", async (name, title) => {
  const titles = await titlesShown(`${name}.ipynb`, { ...controlledStudy(), splitError: sweep() });
  expect(titles).toContainEqual(expect.stringContaining(title));
});

test("a report leaves out the cell that estimates a fit, which needs Python", () => {
  expect(JSON.stringify(cellsOf("2-memory.ipynb"))).toContain("estimateFit");
  expect(JSON.stringify(readNotebook(packagePath("notebooks/2-memory.ipynb")))).not.toContain("estimateFit");
});

test("9-finetuning gives the reference's gain, and nothing for a study that pretrains", async () => {
  const results = syntheticResults({ seeds: 2 });
  expect(await titlesShown("9-finetuning.ipynb", results)).toEqual([]);
  const tally = { rows: 1, cut: 0, dropped: 0 };
  for (const run of results.runs) {
    Object.assign(run.record ?? {}, { examples: { train: tally, val: tally, val_digest: "" } });
    run.val = { steps: Float64Array.of(0, run.plannedSteps ?? 1), values: Float64Array.of(3, 2) };
    run.metrics.val_loss = run.val;
    run.metrics.exact_match = { ...run.val, values: Float64Array.of(0, 0.5) };
  }
  expect(library.finding(results, "finetuning")).toContain(
    "of ref from 3.0000 to 2.0000, in the mean of 2 runs",
  );
  results.plan.metrics.push({ ...results.plan.metrics[0], name: "exact_match" });
  expect(library.finding(results, "finetuning")).toContain(
    "and the exact_match of ref from 0.0000 to 0.5000",
  );
  expect(await titlesShown("9-finetuning.ipynb", results)).toHaveLength(1);
});

describe("every notebook runs to its end", () => {
  const expectClaims = async (results: Results) => {
    const titles = await Promise.all(NAMES.map((name) => titlesShown(name, results)));
    expect(titles.flat()).toContainEqual(expect.stringContaining("The paper's claims"));
  };

  test.each<[string, Results]>([
    ["nothing run", { ...syntheticResults(), runs: [], probes: [], pending: syntheticResults().plan.tasks }],
    ["probes alone", syntheticResults({ arms: [] })],
    ["one run", syntheticResults({ arms: [{ name: "ref", seeds: 1 }], probes: false })],
    ["a failed arm", syntheticResults({ arms: [{ name: "ref" }, { name: "mine", failed: 5 }] })],
    ["a diverged reference", syntheticResults({ arms: [{ name: "ref", divergeAt: 9 }, { name: "mine" }] })],
  ])("with %s", (_, results) => expectClaims(results));

  test.skipIf(lacksShared())("with an imported folder", () =>
    expectClaims(loadOriginFolder(sharedPath("origin/sample-output"))),
  );
});

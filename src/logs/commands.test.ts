import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { yardstick } from "../testing/command";
import { folder, lines } from "./testing/files";

const cwd = folder({
  "run.csv": lines("step,loss", "1,3.5", "2,nan", "2,nan"),
  "ref.txt": lines(3.281, 3.279, 3.28),
  "new.txt": lines(3.282, 3.28, 3.279),
  "runs.csv": lines("Step,<img src=x> - val/loss,b - val/loss", "5,3.5,3.25"),
});

const command = (...args: string[]) => yardstick(args, { cwd });

it("curves prints strict JSON, and its notes apart", async () => {
  const { exitCode, stdout, stderr } = await command("curves", "run.csv", "--json");
  expect([exitCode, JSON.parse(stdout)]).toEqual([
    0,
    {
      format: "csv",
      series: [{ name: "loss", points: 2, first: [1, 3.5], last: [2, null], kind: "train", run: null }],
    },
  ]);
  expect(stderr).toContain("repeat a step");
  expect((await command("curves", "run.csv")).stdout).toMatch(
    /loss +training +2 \(1 not finite\) +3.5 at step 1/,
  );
});

it("compare prints one comparison", async () => {
  const { exitCode, stdout } = await command(
    "compare",
    "--ref",
    "ref.txt",
    "--candidate",
    "new.txt",
    "--margin",
    "0.02",
    "--paired",
    "--json",
  );
  expect([exitCode, JSON.parse(stdout)]).toMatchObject([
    0,
    { verdict: "equivalent", margin: 0.02, paired: true, answer: "yes" },
  ]);
});

it("compare writes a page in which names stay text", async () => {
  const { stdout } = await command(
    "compare",
    "--ref",
    "runs.csv#<*",
    "--candidate",
    "runs.csv#b",
    "--html",
    "new/page.html",
  );
  expect(stdout).toContain("No worse: undecided");
  const page = readFileSync(join(cwd, "new/page.html"), "utf8");
  expect([page.includes("img src=x"), page.includes("<img src=x")]).toEqual([true, false]);
});

it.each([
  [["--candidate", "absent.txt"], "absent.txt: no such file"],
  [["--candidate", "runs.csv"], "has 2 runs"],
  [["--candidate", "new.txt", "--margin", "0"], "positive number"],
  [["--candidate", "new.txt", "--html", "ref.txt"], "ref.txt exists"],
])("compare exits with 2 on %j", async (args, message) => {
  const { exitCode, stdout, stderr } = await command("compare", "--ref", "ref.txt", ...args);
  expect([exitCode, stdout, stderr]).toEqual([2, "", expect.stringContaining(message)]);
});

it("compare names the sides, and fails a requirement after writing its table", async () => {
  const sides = [
    "--ref",
    "ref.txt",
    "--candidate",
    "new.txt",
    "--names",
    "AdamW",
    "Lion",
    "--better",
    "lower",
  ];
  const { exitCode, stdout } = await command(
    "compare",
    ...sides,
    "--margin",
    "0.0001",
    "--require",
    "no-worse",
    "--markdown",
    "pr.md",
    "--json",
  );
  expect([exitCode, JSON.parse(stdout).candidate]).toEqual([3, "Lion"]);
  expect(readFileSync(join(cwd, "pr.md"), "utf8")).toContain("Lion");
});

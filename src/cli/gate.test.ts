import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { afterEach, expect, test, vi } from "vitest";
import { pullRequestTable } from "../report/pull-request";
import type { Comparison } from "../stats/types";
import { syntheticResults } from "../store/testing/synthetic";
import { scratchFolder } from "../testing/scratch";
import { compareStudy } from "../verdict/study";
import { addGateOptions, applyGate } from "./gate";

const scratch = scratchFolder();
const comparison = compareStudy(syntheticResults())[0] as Comparison;

afterEach(() => {
  process.exitCode = undefined;
  vi.restoreAllMocks();
});

test.each<[Comparison["answer"][], number | undefined]>([
  [["yes", "yes"], undefined],
  [["yes", "undecided"], 3],
  [["no"], 3],
  [[], 3],
])("with the answers %j, --require no-worse sets the exit code to %s", async (answers, code) => {
  vi.spyOn(console, "error").mockImplementation(() => {});
  const comparisons = answers.map((answer) => ({ ...comparison, answer }));
  await applyGate({}, { comparisons });
  expect(process.exitCode).toBeUndefined();
  const markdown = join(scratch, "new", "answer.md");
  await applyGate({ require: "no-worse", markdown }, { comparisons });
  expect(process.exitCode).toBe(code);
  expect(readFileSync(markdown, "utf8").match(/(?<=\*\*)\w+(?=\*\*)/g) ?? []).toEqual(answers);
});

test("--markdown refuses to write over a log, before any work is done", async () => {
  const log = join(scratch, "run.csv");
  writeFileSync(log, "step,loss\n");
  const work = vi.fn();
  const parsed = addGateOptions(new Command()).action(work).parseAsync(["--markdown", log], { from: "user" });
  await expect(parsed).rejects.toThrow(/run\.csv exists and is not an \.md file/);
  expect(work).not.toHaveBeenCalled();
});

test("a user's text stays whole inside code, where nothing is a mention, a link, a tag or a column", () => {
  const pieces = [
    "@team",
    "#1",
    "|",
    "\\",
    "`",
    "``",
    "<b>",
    "[a](https://example.com)",
    "*",
    " ",
    "\n",
    "x",
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 6 }).map((parts) => `${parts.join("")}!`);
  const markdown = new MarkdownIt({ html: true, linkify: true });
  const check = (name: string): void => {
    const table = pullRequestTable(
      [{ ...comparison, candidate: name, metric: name, unit: name }],
      [],
      [name],
    );
    const tokens = markdown.parse(table, {});
    const inline = tokens.flatMap(({ children }) => children ?? []);
    const code = inline.filter(({ type }) => type === "code_inline").map(({ content }) => content);
    const line = name.replace(/\n+/g, " ");
    expect(code).toEqual([line, "ref", `${line} at step 300`, `0.01 ${line}`, line]);
    expect(tokens.filter(({ type }) => type === "td_open")).toHaveLength(6);
    expect(inline.filter(({ type }) => /link|html/.test(type))).toEqual([]);
  };
  fc.assert(fc.property(text, check), { seed: 1, numRuns: 300 });
});

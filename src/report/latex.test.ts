import fc from "fast-check";
import { expect, test } from "vitest";
import { armOf } from "../stats/testing/runs";
import type { Comparison } from "../stats/types";
import { syntheticResults } from "../store/testing/synthetic";
import { compareRuns } from "../verdict/compare";
import { latexTable } from "./latex";

const comparison = compareRuns(armOf("ref", [3, 3.1, 3.2]), armOf("8_bit", [3.049, 3.15, 3.251]));

test("a table has each arm's mean, spread, seeds, gap and answer", () => {
  expect(latexTable([comparison]).split("\n").slice(5, 8)).toEqual([
    "\\multicolumn{6}{@{}l}{\\emph{validation loss (nats; lower is better; margin 0.01)}} \\\\",
    "ref & $3.1000 \\pm 0.1000$ & 3 &  &  & reference \\\\",
    "8\\_bit & $3.1500 \\pm 0.1010$ & 3 & $+0.0500$ & $(+0.0483,\\ +0.0517)$ & no, provisional \\\\",
  ]);
  expect(latexTable(syntheticResults())).toContain("linear & 2 diverged & 2 & -- & -- & no");
});

test("any name stays text", () => {
  const pieces = [..."\\~^<>|&%$#_{}[*\n a", "\\input{x}", "--"];
  const names = fc.array(fc.constantFrom(...pieces), { minLength: 1 }).map((parts) => parts.join(""));
  const check = (candidate: string): void => {
    const line = latexTable([{ ...comparison, candidate } as Comparison]).split("\n")[7] ?? "";
    const name = line.slice(0, line.indexOf(" & $3.15"));
    expect(name.replace(/\\text[a-z]+\{\}|\\[&%$#_{}]|\{[[*-]\}/g, "x")).toMatch(/^(?!.*--)[ a-z-]+$/);
  };
  fc.assert(fc.property(names, check), { seed: 1 });
});

test("Greek letters, subscripts and split accents take a form that pdfLaTeX sets", () => {
  expect(latexTable([{ ...comparison, candidate: "μP β₂≥−1 Ω∇ cafe\u0301" }])).toContain(
    "\n$\\mu$P $\\beta$\\textsubscript{2}$\\geq$\\textminus{}1 $\\Omega$$\\nabla$ café &",
  );
});

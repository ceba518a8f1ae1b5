import { expect, test } from "vitest";
import { packagePath } from "../core/paths";
import type { ExecutedCell } from "../notebook/execute";
import { readNotebook } from "../notebook/files";
import { notebookSections } from "./notebooks";

const { name, cells } = readNotebook(packagePath("notebooks/3-companding.ipynb"));
const blank = cells.map((cell): ExecutedCell => {
  return { ...cell, failed: false, outputs: cell.kind === "code" ? [{ kind: "shown", blocks: [] }] : [] };
});
const sectionsOf = (executed: ExecutedCell[]) => notebookSections([{ name, cells: executed }], ".", []);

test("a notebook with no answer is left out, but for the cells that its user added", () => {
  expect(sectionsOf(blank)).toEqual([]);
  const outputs: ExecutedCell["outputs"] = [{ kind: "stdout", text: "my own result" }];
  const [section] = sectionsOf([
    ...blank,
    { kind: "code", source: "mine()", tags: [], failed: false, outputs },
  ]);
  expect(section?.body.markup).toMatch(/left out but for your 1 cell<.*my own result/s);
  expect(section?.body.markup).not.toContain("plotCompanding");
});

// node make-rows.mjs FOLDER, where FOLDER has GSM8K's train.jsonl and test.jsonl. Writes rows/ in the working folder.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const seen = new Set();
mkdirSync("rows", { recursive: true });
for (const file of ["train.jsonl", "test.jsonl"]) {
  const problems = readFileSync(join(process.argv[2], file), "utf8").trim().split("\n");
  const steps = problems.flatMap((line) => [...JSON.parse(line).answer.matchAll(/<<([^=<>]*)=([^<>]*)>>/g)]);
  let rows = "";
  for (const [, expression, result] of steps) {
    if (seen.has(expression) || !/\d\)?[-+*/]/.test(expression)) continue;
    seen.add(expression);
    rows += `${JSON.stringify({ expression, result })}\n`;
  }
  writeFileSync(join("rows", file), rows);
}

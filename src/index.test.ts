import { readFileSync } from "node:fs";
import { execa } from "execa";
import ts from "typescript";
import { expect, test } from "vitest";
import { packagePath } from "./core/paths";
import * as library from "./index";

test("the manual names every export", () => {
  const manual = readFileSync(packagePath("docs/library.md"), "utf8");
  expect(Object.keys(library).filter((name) => !new RegExp(`\`(await )?${name}\\b`).test(manual))).toEqual(
    [],
  );
});

test("every exported function has documentation for editors", () => {
  const entry = packagePath("dist/index.d.ts");
  const program = ts.createProgram([entry], { noLib: true, types: [] });
  const checker = program.getTypeChecker();
  const module = checker.getSymbolAtLocation(program.getSourceFile(entry) as ts.SourceFile) as ts.Symbol;
  const documented = checker
    .getExportsOfModule(module)
    .filter((symbol) => checker.getAliasedSymbol(symbol).getDocumentationComment(checker).length > 0);
  expect(documented.map(({ name }) => name)).toEqual(expect.arrayContaining(Object.keys(library)));
});

test("importing the library loads neither danfo nor the tokeniser", async () => {
  const script = "require(process.argv[1]); console.log(Object.keys(require.cache).join('\\n'))";
  const { stdout } = await execa(process.execPath, ["-e", script, packagePath("dist/index.js")]);
  expect(stdout).toContain("plots/gap.js");
  expect(stdout).not.toMatch(/dist\/vendor|node_modules\/(danfo|gpt-tokenizer|plotly)/);
});

import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder } from "../testing/scratch";
import { REPORT_VARIABLE } from "./display";
import { type ExecutedCell, executeNotebooks } from "./execute";
import { notebookOf } from "./testing/notebooks";
import { descendantsOf } from "./testing/training";

const cwd = scratchFolder();
const IMPORT = 'import * as ys from "yardstick-kit";';
const FIGURE = `{ kind: "figure", title: "<T>", caption: "C", warnings: ["W"], layout: { height: 300 },
  data: [{ x: [1, 2], y: [3, 4] }], table: { columns: ["x"], rows: [[1], [2]] } }`;

const printed = (cell: ExecutedCell | undefined, stream = "stdout"): string =>
  (cell?.outputs ?? [])
    .map((output) => (output.kind === stream && "text" in output ? output.text : ""))
    .join("");

/** Runs all the notebooks in one kernel before the tests, and gives their cells by name. */
function executeOnce<Name extends string>(env: NodeJS.ProcessEnv, sources: Record<Name, string[]>) {
  const cells = {} as Record<Name, ExecutedCell[]>;
  beforeAll(async () => {
    const notebooks = Object.entries<string[]>(sources).map(([name, code]) => notebookOf(name, ...code));
    for (const done of await executeNotebooks(notebooks, { cwd, env })) cells[done.name as Name] = done.cells;
  });
  return cells;
}

describe("the kernel of a report", () => {
  const cells = executeOnce(
    { [REPORT_VARIABLE]: "read" },
    {
      first: ["const secret: number = await Promise.resolve(20);", "# Prose", "secret + 1", "({ secret })"],
      second: ["secret"],
      burst: ["for (let i = 0; i < 3000; i++) console.log(i);"],
      throws: ['throw new Error("boom");', 'console.log("too late")'],
      deep: [
        "type T = { a?: { b: number } };\n\nfunction read(t: T) {\n  return t.a.b;\n}",
        "interface U {}\nconst t = await Promise.resolve({});\n\n[t]\n  .map(read)",
      ],
      mistyped: ["const n = 1;\n\nconst s: string = n;"],
      last: [IMPORT, `(${FIGURE})`, "[({ data: [{ y: [1] }], layout: {} })]", "({ data: [{ id: 1 }] })"],
      settings: [IMPORT, 'ys.createStudy("typed", { extends: "cpu", recipe: { steps: "many" } })'],
      rejects: ['void Promise.reject(new Error("nobody waited"));'],
      warns: ['console.error("only a remark")'],
      library: [IMPORT, `ys.show("words", null, [${FIGURE}])`, "ys.show(42, {})"],
      badInput: [IMPORT, 'ys.openStudy("no-such-study")'],
      live: ['import { newDisplay } from "tslab"; const d = newDisplay(); d.text("old"); d.text("new");'],
      files: [
        `import fs from "fs"; fs.mkdirSync("node_modules/other", { recursive: true });
         fs.writeFileSync("package.json", "{}"); fs.writeFileSync("mine.ts", "export const n = 5;");
         await new Promise((resolve) => setTimeout(resolve, 500));`,
        'import { n } from "./mine"; n',
      ],
      interrupted: [
        `process.on("SIGINT", () => {});
         await new Promise(() => setTimeout(() => process.kill(process.pid, "SIGINT"), 50));`,
      ],
      dies: ["process.exit(7)"],
      after: ['"a new kernel"'],
    },
  );

  test("keeps variables within a notebook, and forgets them between notebooks", () => {
    expect(printed(cells.first[2])).toBe("21\n");
    expect(printed(cells.first[3])).toBe("{ secret: 20 }\n");
    expect(cells.second[0]?.failed).toBe(true);
    expect(printed(cells.second[0], "stderr")).toContain("Cannot find name 'secret'");
  });

  test("loses nothing of a burst of outputs", () => {
    expect(printed(cells.burst[0])).toBe(Array.from({ length: 3000 }, (_, i) => `${i}\n`).join(""));
  });

  test("ends a notebook at a cell that throws, or whose promise is rejected", () => {
    expect(cells.throws.map(({ failed }) => failed)).toEqual([true]);
    expect(printed(cells.throws[0], "stderr")).toBe('Error: boom\n    at line 1: throw new Error("boom");');
    expect(cells.rejects[0]?.failed).toBe(true);
    expect(printed(cells.rejects[0], "stderr")).toContain("nobody waited");
    expect(cells.warns[0]?.failed).toBe(false);
  });

  test("gives an error's line as it was typed, in this cell and in an earlier one", () => {
    expect(printed(cells.deep[1], "stderr").split("\n").slice(1)).toEqual([
      expect.stringMatching(/^ +at line 4 of cell \[\d+\]: return t\.a\.b;$/),
      "    at line 5: .map(read)",
    ]);
    expect(printed(cells.mistyped[0], "stderr")).toBe(
      "CompileError: Type 'number' is not assignable to type 'string'.\n    at line 3: const s: string = n;",
    );
  });

  test("draws a last expression that is a figure, and prints other objects", () => {
    const drawn = [{ kind: "shown", blocks: [{ kind: "figure" }] }];
    expect(cells.last.slice(1).map(({ outputs }) => outputs)).toMatchObject([
      drawn,
      drawn,
      [{ kind: "stdout" }],
    ]);
  });

  test("checks the types of a study's settings", () => {
    expect(printed(cells.settings[1], "stderr")).toMatch(/^CompileError: Type 'string' is not assignable/);
  });

  test("imports the library, with its types, in a folder that has no node_modules", () => {
    const blocks = [
      { kind: "text", text: "words" },
      expect.objectContaining({ kind: "figure", title: "<T>" }),
    ];
    expect(cells.library[1]?.outputs).toEqual([{ kind: "shown", blocks }]);
    expect(printed(cells.library[2], "stderr")).toContain(
      "is not assignable to parameter of type 'Showable'",
    );
  });

  test("gives bad input's message and line, without the library's frames", () => {
    expect(printed(cells.badInput[1], "stderr")).toMatch(
      /^InputError: no-such-study: no such study\..*\n +at line 1: ys\.openStudy.*$/,
    );
  });

  test("keeps the last state of a live display", () => {
    expect(cells.live[0]?.outputs).toMatchObject([{ data: { "text/plain": "new" } }]);
  });

  test("imports the user's own module, and is not upset by files that change around it", () => {
    expect(cells.files[1]?.outputs).toEqual([{ kind: "stdout", text: "5\n" }]);
  });

  test("outlives an interrupt of a cell that began by listening for one", () => {
    expect(printed(cells.interrupted[0], "stderr")).toContain("Interrupted");
  });

  test("goes on with a new kernel after one has died", () => {
    expect(printed(cells.dies[0], "stderr")).toBe("The kernel ended with exit code 7.");
    expect(printed(cells.after[0])).toBe("a new kernel\n");
  });
});

describe("the kernel of a front end", () => {
  const frame = 'ys.tableFrame({ columns: ["name", "loss"], rows: [["<b>", 1.5], ["c", 2.5]] })';
  const cells = executeOnce(
    {},
    {
      shown: [
        IMPORT,
        `ys.show(${FIGURE})`,
        `const frame = ${frame}; ys.show(frame)`,
        "ys.show(frame.describe(), frame.loss)",
      ],
    },
  );
  const bundles = (cell: number) =>
    cells.shown[cell]?.outputs.flatMap((o) => (o.kind === "display" ? [o.data] : []));

  test("offers a figure as plotly's MIME type and as HTML, without plotly itself", () => {
    const [title, plot, caption] = bundles(1) ?? [];
    expect(title?.["text/html"]).toContain("&#60;T&#62;");
    expect(plot?.["application/vnd.plotly.v1+json"]).toMatchObject({
      data: [{ y: [3, 4] }],
      config: { showSendToCloud: false },
    });
    expect(String(plot?.["text/html"]).length).toBeLessThan(4000);
    expect(caption?.["text/html"]).toContain('download="t.csv"');
  });

  test("shows data frames and series as tables, with an index of names", () => {
    expect(bundles(2)?.[0]?.["text/html"]).toMatch(/<table.*&#60;b&#62;.*1\.5/s);
    expect(bundles(3)?.[0]?.["text/plain"]).toMatch(/^mean +2$/m);
    expect(bundles(3)?.[1]?.["text/plain"]).toBe("loss\n1.5\n2.5");
  });
});

test("an abort ends a cell that spins", async () => {
  const controller = new AbortController();
  const spin = 'require("fs").writeFileSync("spinning", ""); for (;;);';
  const running = executeNotebooks([notebookOf("spin", spin)], { cwd, env: {}, signal: controller.signal });
  await expect.poll(() => existsSync(join(cwd, "spinning")), { timeout: 60_000 }).toBe(true);
  controller.abort();
  await expect(running).rejects.toThrow("aborted");
  expect(descendantsOf(process.pid).filter(({ command }) => command.includes("kernel"))).toEqual([]);
});

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { launchBrowser } from "../report/testing/browser";
import { yardstick } from "../testing/command";
import { chromium, lacks } from "../testing/needs";
import { scratchFolder } from "../testing/scratch";
import { notebookOf, writeNotebook } from "./testing/notebooks";
import { descendantsOf, stillAlive, untilTraining, writeTinyStudy } from "./testing/training";

const scratch = scratchFolder();
const study = join(scratch, "study");
const SOON = { timeout: 60_000 };

const CELLS = [
  `import * as ys from "yardstick-kit";
   const table = { columns: ["x", "y"], rows: [[1, 3], [2, 4]] };
   const data = [{ x: [1, 2], y: [3, 4] }];
   ys.show({ kind: "figure", title: "A line", caption: "Rising.", warnings: [], data, layout: { height: 300 }, table });
   ys.show(ys.tableFrame(table));`,
  "await ys.run(ys.openStudy(), { only: 'runs' }); console.log('went on');",
  "'still here with ' + table.rows.length",
  "const none = null;\nnone.length",
  "ys.plotFrame(table, ",
  "for (let i = 0; i < 1500; i++) console.log(i);",
];

let lab: ReturnType<typeof yardstick>;
let url: URL;

beforeAll(async () => {
  writeTinyStudy(study, 1_000_000, { seeds: 1, arms: ["ref"] });
  writeNotebook(join(study, "notebooks"), notebookOf("mine.ipynb", ...CELLS));
  lab = yardstick(["lab", study, "--no-browser", "--port", "0"], {
    env: { JUPYTER_CONFIG_DIR: join(scratch, "config") },
  });
  const { value: line } = await lab[Symbol.asyncIterator]().next();
  if (!line) throw new Error((await lab).stderr);
  url = new URL(line);
});
afterAll(async () => {
  lab.kill();
  await lab;
});

test("listens on loopback, and only to those who have its token", async () => {
  expect(url.hostname).toBe("127.0.0.1");
  expect((await fetch(`${url.origin}/api/contents`)).status).toBe(403);
  expect((await fetch(`${url.origin}/api/contents${url.search}`)).status).toBe(200);
  const token = url.searchParams.get("token") ?? "";
  expect(descendantsOf(lab.pid).filter(({ command }) => command.includes(token))).toEqual([]);
  expect(readFileSync(join(study, ".work/jupyter/kernels/yardstick/kernel.json"), "utf8")).not.toContain(
    token,
  );
});

describe.skipIf(lacks("Chromium", chromium))("in a browser", () => {
  let browser: Browser;
  let page: Page;
  beforeAll(async () => {
    browser = await launchBrowser();
    page = await browser.newPage({ viewport: { width: 1280, height: 1400 } });
    page.setDefaultTimeout(SOON.timeout);
    await page.goto(url.href);
    await page.getByText("Yardstick (TypeScript) | Idle").waitFor();
  });
  afterAll(() => browser.close());

  async function runCell(index: number): Promise<Locator> {
    const cell = page.locator(".jp-CodeCell").nth(index);
    await cell.locator(".cm-content").click();
    await page.keyboard.press("Control+Enter");
    return cell.locator(".jp-OutputArea");
  }

  test("a cell draws a figure and a table", async () => {
    const output = await runCell(0);
    await output.locator(".ys-plot[data-drawn] .trace path.js-line").waitFor();
    await output.locator("table").waitFor();
    expect(await output.locator("td").allInnerTexts()).toEqual(["1", "3", "2", "4"]);
    expect(await output.innerText()).toMatch(/A line.*Rising\./s);
  });

  test("a launch shows live progress, and an interrupt stops its processes but not the kernel", async () => {
    const output = await runCell(1);
    await untilTraining(study);
    await output.getByText(/ref_s0 step \d+/).waitFor();
    expect(await output.locator("progress").count()).toBe(1);
    await output.locator("svg polyline").waitFor({ state: "attached" });
    const kernel = descendantsOf(lab.pid).find(({ command }) => command.includes("kernel/main.js"));
    const trainers = descendantsOf(kernel?.pid);
    expect(trainers.length).toBeGreaterThanOrEqual(2);

    await page.locator('.jp-NotebookPanel-toolbar [data-command="notebook:interrupt-kernel"]').click();
    await expect.poll(() => stillAlive(trainers), SOON).toEqual([]);
    await output.getByText("Interrupted: 0 tasks finished, 1 left.").waitFor();
    await (await runCell(2)).getByText("still here with 2").waitFor();
    expect(await page.locator(".jp-OutputArea").getByText("went on", { exact: true }).count()).toBe(0);
  });

  test("an error is saved as an error output, with its line", async () => {
    await (await runCell(3)).getByText("at line 2: none.length").waitFor();
    await page.keyboard.press("Control+s");
    const saved = () =>
      JSON.parse(readFileSync(join(study, "notebooks/mine.ipynb"), "utf8")).cells[3].outputs;
    await expect.poll(saved, SOON).toMatchObject([{ output_type: "error", ename: "TypeError" }]);
  });

  test("Shift-Tab inside a call's brackets gives the function's documentation", async () => {
    await page.locator(".jp-CodeCell .cm-content").nth(4).click();
    await page.keyboard.press("End");
    await page.keyboard.press("Shift+Tab");
    await page.locator(".jp-Tooltip").getByText("Draws any data frame").waitFor();
  });

  test("nothing of a burst of outputs is lost", async () => {
    await page.keyboard.press("Escape");
    const output = await runCell(5);
    const all = Array.from({ length: 1500 }, (_, i) => i).join("\n");
    await expect.poll(async () => (await output.innerText()).trim(), SOON).toBe(all);
  });

  test("the study keeps its own workspace", async () => {
    await expect.poll(() => readdirSync(join(study, ".work/jupyter/workspaces")), SOON).toHaveLength(1);
  });
});

test("killing the command takes the server and its kernels along", async () => {
  const started = descendantsOf(lab.pid);
  expect(started.length).toBeGreaterThan(0);
  lab.kill("SIGKILL");
  await expect.poll(() => stillAlive(started), SOON).toEqual([]);
});

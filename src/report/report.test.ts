import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { notebookOf, writeNotebook } from "../notebook/testing/notebooks";
import type { Comparison } from "../stats/types";
import { writeSyntheticStudy } from "../store/testing/synthetic";
import { yardstick } from "../testing/command";
import { chromium, lacks } from "../testing/needs";
import { scratchFolder } from "../testing/scratch";
import { launchBrowser, type OpenedPage, openOffline } from "./testing/browser";

const scratch = scratchFolder();
const ODD_NAME = '=1+1 "</script><img src=x onerror=alert(1)>';
const NO_PYTHON = { YARDSTICK_PYTHON: join(scratch, "no-python") };

async function reportOn(name: string, ...flags: string[]) {
  const out = join(scratch, `${name} out`);
  const result = await yardstick(["report", join(scratch, name), "--out", out, ...flags], { env: NO_PYTHON });
  return { ...result, out, file: join(out, "report.html") };
}

let report: Awaited<ReturnType<typeof reportOn>>;
let comparisons: Comparison[];
beforeAll(async () => {
  const arms = [{ name: "ref" }, { name: ODD_NAME, gap: 0.05 }, { name: "linear", divergeAt: 60, seeds: 1 }];
  writeSyntheticStudy(join(scratch, "finished"), { seeds: 4, steps: 300, arms, probes: true });
  report = await reportOn("finished");
  ({ comparisons } = JSON.parse(readFileSync(join(report.out, "verdicts.json"), "utf8")));
});

describe("a finished study, with the package's notebooks and no Python", () => {
  test("exits with 0 whatever the verdicts, which go to the terminal and to verdicts.json", () => {
    expect(report.exitCode, report.stdout + report.stderr).toBe(0);
    expect(comparisons.map(({ verdict }) => verdict)).toEqual(["worse", "diverged"]);
    expect(report.stdout).toContain(comparisons[0]?.headline);
    expect(report.stderr).toContain("Notebook 1 of");
    expect(readdirSync(report.out).sort()).toEqual(["report.html", "verdicts.json"]);
  });
});

describe.skipIf(lacks("Chromium", chromium))("that report, in a browser with the network off", () => {
  let browser: Browser;
  let opened: OpenedPage;
  beforeAll(async () => {
    browser = await launchBrowser();
    opened = await openOffline(browser, report.file);
  });
  afterAll(() => browser.close());

  test("draws every figure, with no error and no request", async () => {
    const { page, problems } = opened;
    const figures = await page.locator(".ys-plot").count();
    expect(figures).toBeGreaterThan(4);
    expect(await page.locator(".ys-plot:has(.trace path)").count()).toBe(figures);
    expect(await page.locator(".ys-plot ~ figcaption a[download]").count()).toBe(figures);
    expect(await page.locator('.modebar [data-title*="Share"]').count()).toBe(0);
    expect(problems).toEqual([]);
  });

  test("gives the answer on its first screen, and folds the code", async () => {
    const { page } = opened;
    expect(await page.locator(".lead").innerText()).toBe(`Worse: ${ODD_NAME}. Diverged: linear.`);
    const table = page.locator(".candidates");
    expect(await table.locator(".ys-badge").allTextContents()).toEqual(["no", "no"]);
    expect(await table.innerText()).toMatch(
      /Memory\s+Speed.*ref: fp32 AdamW.*55% less.*1 of 1 diverged \(linear_s0\)/s,
    );
    const box = await table.boundingBox();
    expect((box?.y ?? Infinity) + (box?.height ?? 0)).toBeLessThan(800);
    expect(await page.locator(".ys-title:visible").first().innerText()).toContain(
      "the gap against seed noise",
    );
    expect(await page.locator(".ys-verdict").count()).toBe(2);
    expect(await page.locator(".ys-verdict:visible, .ys-table:visible").count()).toBe(0);
    expect(await opened.page.locator("details.code").count()).toBeGreaterThan(4);
    expect(await opened.page.locator("details.code[open]").count()).toBe(0);
  });

  test("opens each section with a sentence, and gives each warning once", async () => {
    const { page } = opened;
    expect(await page.locator("section > h2 + .finding").count()).toBe(await page.locator("section").count());
    const warnings = await page.locator(".ys-warnings li").allTextContents();
    expect(warnings.length).toBeGreaterThan(0);
    expect(warnings).toEqual([...new Set(warnings)]);
  });

  test.each(["svg", "png"])("saves a figure as %s, named for its title", async (format) => {
    const { page, problems } = opened;
    const button = page.locator(`.ys-save button:text("${format.toUpperCase()}")`).first();
    const [download] = await Promise.all([page.waitForEvent("download"), button.click()]);
    expect(download.suggestedFilename()).toMatch(new RegExp(`^1-1-script-.*-seed-noise\\.${format}$`));
    const saved = readFileSync(await download.path(), "latin1");
    expect(saved).toMatch(
      format === "svg" ? /class="gtitle".*&#60;\/script&#62;.*against seed noise/ : /^.PNG/,
    );
    expect(problems).toEqual([]);
  });

  test("links each entry of the contents to a place on the page", async () => {
    const targets = await opened.page.$$eval("nav a", (links) =>
      links.map((link) => document.querySelectorAll(link.getAttribute("href") ?? "").length),
    );
    expect(new Set(targets)).toEqual(new Set([1]));
  });

  test("unfolds a part when its entry in the contents is clicked", async () => {
    const { page } = opened;
    const heading = page.locator("details.part:not([open]) > summary h3").first();
    const id = await heading.getAttribute("id");
    await page.locator(`nav a[href="#${id}"]`).dispatchEvent("click");
    expect(await page.locator(`details[open] > summary #${id}`).count()).toBe(1);
  });

  test("keeps a name as text, on the page and in a download", async () => {
    const { page } = opened;
    expect(await page.locator(".ys-subject b").first().textContent()).toBe(ODD_NAME);
    expect(await page.locator("img").count()).toBe(0);
    const link = page.locator('a[download^="each-run"]').first();
    const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
    expect(readFileSync(await download.path(), "utf8")).toContain(`\n"'=1+1 ""</script>`);
  });

  test("fits a phone", async () => {
    const { page, problems } = await openOffline(browser, report.file, 360);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
    const speed = await page.locator('td[data-column="Speed"]').first().boundingBox();
    expect(speed && speed.x + speed.width).toBeLessThan(360);
    expect(await page.evaluate(() => document.documentElement.scrollHeight)).toBeLessThan(15 * 800);
    expect(problems).toEqual([]);
  });
});

describe("a study with notebooks of its own", () => {
  const notebooks = join(scratch, "own", "notebooks");
  const start = 'import * as ys from "yardstick-kit"; const results = await ys.run(ys.openStudy());';
  let own: typeof report;
  let page: string;
  beforeAll(async () => {
    writeSyntheticStudy(join(scratch, "own"), {
      seeds: 2,
      steps: 100,
      arms: [{ name: "ref" }, { name: "flash" }],
    });
    const counted = 'ys.show("Runs: " + results.runs.length)';
    writeNotebook(
      notebooks,
      notebookOf("2-mine.ipynb", "# Mine", start, "## Kept", counted, "## Dropped", "ys.show([])"),
    );
    writeNotebook(notebooks, notebookOf("3-silent.ipynb", "# Silent", start, "ys.show(null)"));
    writeNotebook(
      notebooks,
      notebookOf("10-broken.ipynb", "# Broken", 'throw new Error("<boom>")', "# Later"),
    );
    const python = {
      metadata: { kernelspec: { language: "python" } },
      cells: [{ cell_type: "markdown", source: "# Python" }],
    };
    writeFileSync(join(notebooks, "1-python.ipynb"), JSON.stringify(python));
    own = await reportOn("own", "--markdown", join(scratch, "answer.md"));
    page = readFileSync(own.file, "utf8").replace(/<script>.*/s, "");
  });

  test("runs those alone, in the order of their numbers, and leaves out what has nothing to say", () => {
    const headings = [...page.matchAll(/<h[23] id="notebook.*?">(.*?)</g)].map(([, title]) => title);
    expect(headings).toEqual(["Mine", "Kept", "Broken"]);
    expect(page).toContain("<p>Runs: 4</p>");
  });

  test("exits with 1 when a cell fails, and the report says so", () => {
    expect(own.exitCode).toBe(1);
    expect(own.stdout).toContain("10-broken.ipynb failed: code cell 1, line 1: Error: <boom>");
    expect(page).toMatch(/incomplete:<\/b> 1 notebook failed/);
    expect(page).toContain("Error: &#60;boom&#62;");
  });

  test("writes a table for a pull request, which says that the report is incomplete", () => {
    expect(readFileSync(join(scratch, "answer.md"), "utf8")).toMatch(
      /^\| `flash` \| `ref` .*1 notebook failed/ms,
    );
  });

  test("refuses a file that is not a notebook before it runs any", async () => {
    writeFileSync(join(notebooks, "4-cut.ipynb"), '{"cells": [');
    const { exitCode, stderr } = await reportOn("own");
    expect(exitCode).toBe(2);
    expect(stderr).toMatch(/^yardstick: .*4-cut\.ipynb is not a notebook: it is not JSON/);
  });
});

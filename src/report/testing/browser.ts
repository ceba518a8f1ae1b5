import { pathToFileURL } from "node:url";
import { type Browser, type Page, chromium as playwright } from "playwright-core";
import { chromium } from "../../testing/needs";

export function launchBrowser(): Promise<Browser> {
  // Only loopback resolves, so that neither a page nor the browser itself reaches another host.
  const args = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  return playwright.launch({ executablePath: chromium, args });
}

export interface OpenedPage {
  page: Page;
  /** Console errors, uncaught errors, dialogs, and requests for anything but the file itself. */
  problems: string[];
}

/** Opens a file with the network off, and waits until its figures are drawn. */
export async function openOffline(browser: Browser, file: string, width = 1280): Promise<OpenedPage> {
  const page = await browser.newPage({ offline: true, viewport: { width, height: 800 } });
  page.setDefaultTimeout(100_000);
  const url = pathToFileURL(file).href;
  const problems: string[] = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on(
    "request",
    (request) =>
      request.url() !== url &&
      !request.url().startsWith("blob:") &&
      problems.push(`request: ${request.url()}`),
  );
  await page.goto(url);
  await page.waitForFunction(() => !document.querySelector(".ys-plot:not([data-drawn])"));
  return { page, problems };
}

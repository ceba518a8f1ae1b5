import { describeProgress, type Progress } from "./progress";

const BAR_WIDTH = 20;
const LOG_EVERY_MS = 15_000;
const CLEAR_LINE = "\r\x1b[K";

type Output = { write(text: string): unknown; isTTY?: boolean; columns?: number };

/** Messages may quote a user's code, whose control characters would move the cursor. */
const plain = (text: string): string => text.replace(/(?!\n)\p{Cc}/gu, " ");

/** A live bar on a terminal, which `close` takes off the screen, and plain lines in a log. */
export function terminalProgress(output: Output = process.stderr) {
  let [isDrawn, statusAt] = [false, Date.now()];
  const draw = (progress: Progress): void => {
    const filled = Math.round(progress.fraction * BAR_WIDTH);
    const line = `${"█".repeat(filled).padEnd(BAR_WIDTH, "░")} ${plain(describeProgress(progress))}`;
    const message = progress.message === null ? "" : `${plain(progress.message)}\n`;
    const hasBar = progress.stage !== null || progress.done + progress.active.length > 0;
    output.write(`${CLEAR_LINE}${message}${hasBar ? line.slice(0, (output.columns || 80) - 1) : ""}`);
    isDrawn = true;
  };
  const log = (progress: Progress): void => {
    const { message, done, total } = progress;
    if (message !== null) output.write(`${total > 0 ? `[${done}/${total}] ` : ""}${plain(message)}\n`);
    else if (Date.now() - statusAt >= LOG_EVERY_MS) {
      statusAt = Date.now();
      output.write(`${plain(describeProgress(progress))}\n`);
    }
  };
  const close = (): void => {
    if (isDrawn) output.write(CLEAR_LINE);
    isDrawn = false;
  };
  return { update: output.isTTY && process.env.TERM !== "dumb" ? draw : log, close };
}

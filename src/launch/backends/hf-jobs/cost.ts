import { createInterface } from "node:readline/promises";
import { listJobHardware } from "@huggingface/hub";
import { closest } from "fastest-levenshtein";
import { InputError } from "../../../core/errors";
import { type HfJobsSettings, secondsOf } from "../../../design/settings/cluster-schema";
import { count } from "../../../stats/words/numbers";
import type { Job } from "../../backend";
import type { Account } from "./account";

export type Hardware = Awaited<ReturnType<typeof listJobHardware>>[number];
type Price = Pick<Hardware, "name" | "unitCostMicroUSD" | "unitLabel">;
type Asker = Pick<Job, "more" | "yes" | "signal" | "note">;

const UNIT_SECONDS: Record<string, number> = { second: 1, minute: 60, hour: 3600 };

export async function findHardware(flavor: string, account: Account): Promise<Hardware> {
  const offered = await account.ask("list the hardware", () => listJobHardware(account));
  const hardware = offered.find(({ name }) => name === flavor);
  if (hardware) return hardware;
  const names = offered.map(({ name }) => name);
  throw new InputError(
    `hfJobs.flavor: there is no "${flavor}". The nearest is "${closest(flavor, names)}", of: ${names.join(", ")}.`,
  );
}

/** In cents, rounded up: every job runs to its time limit, and each unit of time that it begins is billed. */
export function mostCents(price: Price, jobs: number, limitS: number): number {
  const { name, unitCostMicroUSD, unitLabel } = price;
  const unitS = UNIT_SECONDS[unitLabel];
  if (!unitS || !Number.isFinite(unitCostMicroUSD))
    throw new InputError(`The price of ${name} is unclear, so nothing was started. Upgrade yardstick-kit.`);
  return Math.ceil((jobs * Math.ceil(limitS / unitS) * unitCostMicroUSD) / 10_000);
}

/** What the user has agreed to spend in one call, less the most that its rounds so far can have cost. */
export class Budget {
  private cents = 0;
  private last: { hardware: Price; jobs: number; startedAt: number } | undefined;

  constructor(private readonly settings: Pick<HfJobsSettings, "timeLimit" | "jobs">) {}

  /** Throws unless the user has agreed to the most that these jobs can cost. Those before them have ended. */
  async cover(job: Asker, hardware: Price, jobs: number, namespace: string): Promise<void> {
    const { timeLimit } = this.settings;
    const limitS = secondsOf(timeLimit);
    if (this.last) {
      const seconds = Math.min(limitS, (Date.now() - this.last.startedAt) / 1000);
      this.cents -= mostCents(this.last.hardware, this.last.jobs, seconds);
    }
    if (mostCents(hardware, jobs, limitS) > this.cents || !this.last) {
      const later = job.more ? this.settings.jobs : 0;
      this.cents = mostCents(hardware, jobs, limitS) + mostCents(hardware, later, limitS);
      await confirm(
        job,
        `${count(jobs, "job")} on ${hardware.name} with a time limit of ${timeLimit}` +
          `${job.more ? ", and more as results come in" : ""}: at most $${(this.cents / 100).toFixed(2)}, billed to ${namespace}.`,
      );
    }
    this.last = { hardware, jobs, startedAt: Date.now() };
  }
}

async function confirm(job: Asker, offer: string): Promise<void> {
  if (job.yes) return job.note(offer);
  const cure = "To agree, give --yes (in a notebook, `yes: true`).";
  if (!process.stdin.isTTY || !process.stderr.isTTY)
    throw new InputError(`${offer} Nothing was started. ${cure}`);
  // The progress bar may be on this line.
  process.stderr.write(`\r\x1b[K${offer}\n`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-C and Ctrl-D close the prompt without an answer.
  const closed = new Promise<string>((resolve) => terminal.once("close", () => resolve("")));
  const typed = terminal.question("Start? [y/N] ", { signal: job.signal }).catch(() => "");
  const answer = await Promise.race([typed, closed]);
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new InputError("Nothing was started.");
}

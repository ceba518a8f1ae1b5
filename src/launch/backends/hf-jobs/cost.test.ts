import { dirname, join } from "node:path";
import { execa } from "execa";
import { describe, expect, it, vi } from "vitest";
import { packagePath } from "../../../core/paths";
import { TOKEN } from "../../../corpus/testing/fake-hub";
import { secondsOf } from "../../../design/settings/cluster-schema";
import { yardstick } from "../../../testing/command";
import { FakeJobs } from "../testing/fake-jobs";
import { SmallStudy, until } from "../testing/study";
import { Budget, mostCents } from "./cost";

describe("the most that jobs can cost", () => {
  const dimeAMinute = { name: "gpu", unitCostMicroUSD: 100_000, unitLabel: "minute" };

  it("counts every job to its limit, and each minute that is begun", () => {
    expect(mostCents(dimeAMinute, 3, secondsOf("00:02:01"))).toBe(90);
    expect(mostCents(dimeAMinute, 1, secondsOf("1-01:00:00"))).toBe(25 * 60 * 10);
    expect(mostCents({ ...dimeAMinute, unitLabel: "hour" }, 1, secondsOf("01:30:00"))).toBe(20);
  });

  it("is asked for again only when the rounds so far may have used it up", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    const budget = new Budget({ timeLimit: "01:00:00", jobs: 1 });
    const note = vi.fn();
    const job = { more: true, yes: true, signal: new AbortController().signal, note };
    const asked: number[] = [];
    for (const minutes of [0, 30, 30, 1]) {
      vi.setSystemTime(Date.now() + minutes * 60_000);
      await budget.cover(job, dimeAMinute, 1, "me");
      asked.push(note.mock.calls.length);
    }
    vi.useRealTimers();
    expect(asked).toEqual([1, 1, 1, 2]);
    expect(note.mock.calls[0]?.[0]).toContain("and more as results come in: at most $12.00");
  });

  it("is not guessed from a unit that is unknown", () => {
    expect(() => mostCents({ ...dimeAMinute, unitLabel: "credit" }, 1, 60)).toThrow("nothing was started");
  });
});

it("asks on a terminal, and starts a job only on a yes", async () => {
  const study = await SmallStudy.create();
  const service = new FakeJobs(join(dirname(study.folder), "service"), study.python);
  await service.start();
  vi.stubEnv("HF_TOKEN", TOKEN);
  study.write({ hfJobs: { setup: ["sleep 100"] } });

  const answerWith = async (keys: string): Promise<string> => {
    const run = [
      process.execPath,
      packagePath("dist/cli/main.js"),
      "run",
      study.folder,
      "--backend=hf-jobs",
      "--detach",
    ];
    const terminal = execa(study.python, ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", ...run]);
    let screen = "";
    terminal.stdout.on("data", (chunk) => {
      screen += chunk;
    });
    await until(() => screen.includes("Start? [y/N]"));
    terminal.stdin.write(keys);
    return (await terminal).stdout;
  };
  for (const keys of ["\r", "\x03"])
    expect(await answerWith(keys)).toMatch(/at most \$2\.51.*Nothing was started/s);
  expect(service.jobs).toEqual([]);
  expect(await answerWith("y\r")).toContain("Started");
  expect((await yardstick(["cancel", study.folder])).stdout).toContain("Ended 1 job.");
  expect(service.jobs).toMatchObject([{ status: { stage: "CANCELED" } }]);
});

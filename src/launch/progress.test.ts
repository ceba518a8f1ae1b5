import { join } from "node:path";
import { afterEach, describe, expect, it, vi } from "vitest";
import type { Task } from "../core/plan";
import type { SettingsInput } from "../design/settings/schema";
import { makeStudy, SMALL, workOf } from "../design/testing/studies";
import { taskFile } from "../store/store";
import { scratchFolder, write } from "../testing/scratch";
import { Tracker, type WorkerEvent } from "./events";
import { describeProgress, type Progress } from "./progress";
import { terminalProgress } from "./terminal";

/** Four runs of 100 steps, and a clock that each event sets. */
async function fourRuns(settings: SettingsInput = {}, more = false) {
  const { tasks, workload } = await workOf(
    makeStudy({ recipe: { ...SMALL.recipe, steps: 100 }, ...settings }),
  );
  let clock = 0;
  const tracker = new Tracker(scratchFolder(), false, () => clock);
  tracker.startRound(tasks, { more, workload });
  return (seconds: number, index: number, event?: object) => {
    clock = seconds;
    return tracker.progress(
      event ? tracker.apply({ task: (tasks[index] as Task).name, ...event } as WorkerEvent) : null,
    );
  };
}

const step = (at: number) => ({ event: "progress", step: at, loss: 3.25, tokens_per_s: 15_000 });

describe("the time left", () => {
  it("follows the pace so far", async () => {
    const at = await fourRuns();
    expect(at(0, 0, step(0)).secondsLeft).toBeNull();
    const progress = at(10, 0, step(50));
    expect(progress.fraction).toBeCloseTo(1 / 8);
    expect(progress.secondsLeft).toBeCloseTo(70);
    expect(describeProgress({ ...progress, secondsLeft: 70 })).toBe(
      "0/4 done, about 70 s left | ref_s0 step 50/100 loss 3.250 15k tokens/s",
    );
  });

  it("is not fooled by a resumed run, an early divergence, or another command's work", async () => {
    const at = await fourRuns();
    at(0, 0, step(80));
    at(2, 0, step(90));
    at(2, 0, { event: "done", status: "ok" });
    at(2, 1, { event: "done", status: "ok" });
    at(2, 2, step(0));
    // Five steps a second, and 150 to go.
    expect(at(12, 2, step(50)).secondsLeft).toBeCloseTo(30);
  });

  it("counts down in silence, and is dropped once it has run out", async () => {
    const at = await fourRuns();
    at(0, 0, step(0));
    at(10, 0, step(50));
    expect([at(79, 0).secondsLeft, at(81, 0).secondsLeft]).toEqual([expect.closeTo(1), null]);
  });

  it("takes each arm at its own pace", async () => {
    const at = await fourRuns({ seeds: 1 });
    at(0, 0, step(0));
    at(1, 0, step(100));
    at(1, 0, { event: "done", status: "ok" });
    at(1, 1, step(0));
    expect(at(11, 1, step(1)).secondsLeft).toBeCloseTo(990);
  });

  it("is not taken from the probes, nor given while another round may follow", async () => {
    const probed = await fourRuns({ arms: ["ref"] });
    probed(0, 0, { event: "start" });
    expect(probed(6, 0, { event: "done", status: "ok" })).toMatchObject({
      message: "ref_gpt-tiny done",
      secondsLeft: null,
    });
    const at = await fourRuns({}, true);
    at(0, 0, step(0));
    expect(at(10, 0, step(50)).secondsLeft).toBeNull();
  });
});

it("shows what a command printed until it logs a step", async () => {
  const at = await fourRuns();
  const printed = { event: "progress", step: null, loss: null, tokens_per_s: null, line: "Loading data" };
  expect(describeProgress(at(0, 0, printed))).toBe("0/4 done | ref_s0 Loading data");
  expect(describeProgress(at(1, 0, { ...printed, step: 3 }))).not.toContain("Loading");
});

it("follows the loss of a script that only prints it", async () => {
  const dir = scratchFolder();
  write(join(dir, "study.json"), JSON.stringify({ command: ["train", "{seed}"], seeds: 1 }));
  const work = await workOf(dir);
  const [task] = work.tasks as [Task];
  const tracker = new Tracker(dir, false);
  tracker.startRound([task], work);
  const afterPrinting = (text: string) => {
    write(taskFile(dir, task, "log"), text);
    tracker.apply({ event: "start", task: task.name });
    tracker.apply({
      event: "progress",
      task: task.name,
      step: null,
      loss: null,
      tokens_per_s: null,
      line: "…",
    });
    return tracker.progress(null).active;
  };
  expect(afterPrinting("Loading data\n")).toMatchObject([{ step: 0, loss: null }]);
  expect(afterPrinting("iter 10: loss 4.5\n")).toMatchObject([{ step: 10, loss: 4.5 }]);
  expect(afterPrinting("iter 10: loss 4.5\niter 20: loss 3.5\nsaving\n")).toMatchObject([
    { step: 20, loss: 3.5 },
  ]);
});

describe("the printer", () => {
  const progress: Progress = {
    message: null,
    stage: null,
    done: 1,
    total: 4,
    fraction: 0.25,
    secondsLeft: 600,
    active: [],
  };
  afterEach(() => void vi.useRealTimers());

  function print(isTTY: boolean) {
    vi.stubEnv("TERM", "xterm");
    const written: string[] = [];
    return { written, ...terminalProgress({ write: (text) => written.push(text), isTTY, columns: 40 }) };
  }

  it("redraws one line on a terminal, within its width", () => {
    const { written, update, close } = print(true);
    update({ ...progress, message: "ref_s0 done" });
    close();
    expect(written).toEqual(["\r\x1b[Kref_s0 done\n█████░░░░░░░░░░░░░░░ 1/4 done, about 10", "\r\x1b[K"]);
  });

  it("writes each message to a log, and its status now and then", () => {
    vi.useFakeTimers();
    const { written, update } = print(false);
    update({ ...progress, message: "ref_s0 \x1b[31mFAILED" });
    for (let second = 0; second < 20; second++) {
      vi.advanceTimersByTime(1000);
      update(progress);
    }
    expect(written).toEqual(["[1/4] ref_s0  [31mFAILED\n", "1/4 done, about 10 min left\n"]);
  });
});

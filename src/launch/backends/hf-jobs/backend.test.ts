import { readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { TOKEN } from "../../../corpus/testing/fake-hub";
import { shardBytes } from "../../../corpus/testing/files";
import { answer, type Exchange } from "../../../corpus/testing/loopback";
import type { SettingsInput } from "../../../design/settings/schema";
import { cancelStudy } from "../cancel";
import { FakeJobs } from "../testing/fake-jobs";
import { USER } from "../testing/fake-storage";
import { SmallStudy, until } from "../testing/study";

const STORE = `${USER}/yardstick-jobs`;
const AGREED = { backend: "hf-jobs", yes: true } as const;
const START = /^POST \/api\/jobs\/[^/]+$/;
let study: SmallStudy;
let service: FakeJobs;

beforeEach(async () => {
  study = await SmallStudy.create();
  service = new FakeJobs(join(dirname(study.folder), "service"), study.python);
  await service.start();
  vi.stubEnv("HF_TOKEN", TOKEN);
});

function write(hfJobs: SettingsInput["hfJobs"], settings: SettingsInput = {}): void {
  study.write({ ...settings, hfJobs: { flavor: "cpu-basic", ...hfJobs } });
}

function inBucket(folder: string): string[] {
  const all = readdirSync(service.buckets.get(STORE)?.folder ?? "", { recursive: true, encoding: "utf8" });
  return all.filter((path) => path.startsWith(`${folder}/`) && !path.endsWith(".part"));
}

const uploaded = (): string[] => {
  const dataset = service.datasets.get(STORE);
  return [...(dataset?.commits.get(dataset.head)?.keys() ?? [])];
};

describe("a study on Hugging Face Jobs", () => {
  it("runs in two jobs, whose logs are followed across cuts, and comes home with no token in it", async () => {
    const weights = 'to=weights/$(cat "$index.tasks"); mkdir -p "$to"; echo kept >"$to/model.txt"';
    write({ jobs: 2, timeLimit: "02:00:00", setup: ["echo set up", weights] }, { seeds: 2 });
    service.linesPerConnection = 2;
    service.on(/^GET \/api\/jobs\/\w+\/\w+$/, (exchange) => answer(exchange, 502, {}), 2);
    expect(await study.run(AGREED)).toMatchObject({ ran: 2, left: 0, failures: [], detached: false });

    expect(study.messages[0]).toBe(
      `2 jobs on cpu-basic with a time limit of 02:00:00: at most $0.05, billed to ${USER}.`,
    );
    expect(study.messages.filter((message) => message.endsWith(" done"))).toHaveLength(2);
    const asked = { flavor: "cpu-basic", timeoutSeconds: 7200, attempts: 1, status: { stage: "COMPLETED" } };
    expect(service.jobs).toMatchObject([asked, asked]);
    expect(study.read(/hf-jobs\/.*\/0\.log$/).match(/^set up$|^pip would install torch==/gm)).toHaveLength(2);

    expect([service.datasets.get(STORE)?.private, service.buckets.get(STORE)?.private]).toEqual([true, true]);
    expect(uploaded().map(dirname)).toEqual(["shards", "shards"]);
    expect([...inBucket("results"), ...inBucket("weights")]).toEqual([]);
    expect(study.read(/^(?!\.work).*weights\/.*\/model\.txt$/).match(/kept/g)).toHaveLength(2);
    const toStore = service.store.seen.map(({ headers }) => headers);
    expect(
      JSON.stringify([service.jobs, toStore, study.messages, study.read(/\.(json|log)$/)]),
    ).not.toContain(TOKEN);
    expect(readdirSync(dirname(study.folder), { recursive: true }).join("\n")).not.toMatch(/\/ran$/m);
  });

  it("detaches, attaches, is cancelled, and goes on from its checkpoint to the same losses", async () => {
    service.commit("lab/tokens", { "a b/train.bin": shardBytes(20_000), "val.bin": shardBytes(2000, 1) });
    const corpus = { dataset: "lab/tokens", train: "a b/train.bin", val: "val.bin", vocab: 2048 };
    write({}, { corpus, checkpointEveryS: 1 });
    study.hold();
    expect(await study.run({ ...AGREED, detach: true })).toMatchObject({ detached: true, left: 1 });
    expect(service.jobs[0]?.volumes.map(({ source }) => source)).toEqual([STORE, STORE, "lab/tokens"]);
    expect(uploaded().map(dirname)).toEqual(["bundles"]);
    await expect(study.run()).rejects.toThrow("This study has work on hf-jobs");

    const interrupt = new AbortController();
    const attached = study.run({ backend: "hf-jobs", signal: interrupt.signal });
    await until(() => study.step > 0 && inBucket("checkpoints").length > 0);
    interrupt.abort();
    expect(await attached).toMatchObject({ detached: true });
    expect(service.jobs).toMatchObject([{ status: { stage: "RUNNING" } }]);
    expect(await cancelStudy(study.open())).toBe(1);
    expect(service.jobs).toMatchObject([{ status: { stage: "CANCELED" } }]);

    study.release();
    await study.run({ ...AGREED, detach: true });
    await study.run({ out: join(study.folder, "here") });
    await until(() => service.jobs[1]?.status.stage === "COMPLETED");
    expect(await study.run({ backend: "hf-jobs" })).toMatchObject({ ran: 1, left: 0 });
    expect(study.read(/^runs\/.*\.log$/)).toMatch(/resumed at step [1-9]/);
    expect(study.losses()).toEqual(study.losses("here/"));
    expect(inBucket("checkpoints")).toEqual([]);
  });

  it("tunes and stops early with the runs and losses of a local study", async () => {
    study.writeDesign({ hfJobs: { flavor: "cpu-basic" } });
    const whole = { ran: 10, left: 0, failures: [] };
    expect(await study.run({ out: join(study.folder, "here") })).toMatchObject(whole);
    expect(await study.run(AGREED)).toMatchObject(whole);
    expect(study.losses()).toEqual(study.losses("here/"));
  });

  it("checkpoints before its time limit, and says how to go on", async () => {
    write({ timeLimit: "00:05:00", graceS: 285 });
    study.hold();
    expect(await study.run(AGREED)).toMatchObject({ ran: 0, left: 1, failures: [] });
    expect(service.jobs).toMatchObject([{ status: { stage: "COMPLETED" } }]);
    // On a very slow machine the 15 s are over before the first step.
    if (study.step > 0) expect(inBucket("checkpoints")).toHaveLength(1);
    expect(study.messages.join("\n")).toContain("Run the study again to go on");
  });

  it("refuses a GPU that torch cannot use", async () => {
    write({ flavor: "a100-large", setup: ["export CUDA_VISIBLE_DEVICES="] });
    await expect(study.run(AGREED)).rejects.toThrow(/GPU/);
    expect(study.messages.at(-1)).toMatch(/jobs\/researcher\/0+ failed: .*exit code: 2/s);
    expect(study.files(/^runs\//)).toEqual([]);
  });

  it("runs a command in rounds on one consent, with the named variables and none of its checkpoints", async () => {
    vi.stubEnv("WANDB_API_KEY", "only-for-the-command");
    vi.stubEnv("NOT_NAMED", "stays-at-home");
    study.writeCommand({ hfJobs: { flavor: "cpu-basic", variables: ["WANDB_API_KEY"] } });
    expect(await study.run(AGREED)).toMatchObject({ ran: 4, left: 0, failures: [] });
    expect([
      service.jobs.length,
      study.messages.filter((message) => message.includes("at most $")).length,
    ]).toEqual([2, 1]);
    expect(service.jobs[0]?.secrets).toEqual({ WANDB_API_KEY: "only-for-the-command" });
    const logs = study.read(/\.(log|json|jsonl)$/);
    expect(logs).toContain("WANDB_API_KEY=");
    expect(logs).not.toMatch(/only-for-the-command|stays-at-home|would install torch/);
    expect(logs).not.toMatch(/PYTHONPATH=(?![^:\n]*\/observe[\w/]*$)/m);
    expect(study.files(/^runs\/.*\.out\//).map((file) => basename(file))).toEqual(
      Array(4).fill("metrics.jsonl"),
    );
  });

  it("waits for an archive that is uploaded late, and keeps the job on record if it stays away", async () => {
    study.writeCommand({ hfJobs: { flavor: "cpu-basic" } });
    await study.run({ ...AGREED, detach: true });
    await until(() => service.jobs[0]?.status.stage === "COMPLETED");
    const absent = (exchange: Exchange) => answer(exchange, 404, {});
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    service.on(/^GET \/buckets\//, absent, 1);
    service.on(
      /^GET \/buckets\//,
      (exchange) => vi.setSystemTime(Date.now() + 200_000) && absent(exchange),
      1,
    );
    await expect(study.run(AGREED)).rejects.toThrow("have not reached the bucket");
    expect(await study.run(AGREED)).toMatchObject({ ran: 4, left: 0 });
    expect(study.messages).toContain("Waiting for a job's last results to reach the bucket");
    expect(service.jobs).toHaveLength(1);
  });

  it("starts one job for two commands, even if the answer to its request is lost", async () => {
    write({ setup: ["sleep 100"] });
    service.on(START, (exchange) => service.create(exchange) && exchange.response.destroy(), 1);
    await Promise.all([study.run({ ...AGREED, detach: true }), study.run({ ...AGREED, detach: true })]);
    expect(service.jobs).toHaveLength(1);
    await cancelStudy(study.open());
    expect(service.jobs).toMatchObject([{ status: { stage: "CANCELED" } }]);
  });
});

describe("nothing is started", () => {
  it("or uploaded without consent", async () => {
    write({ flavor: "a100-large", jobs: 5, timeLimit: "08:00:00", namespace: "lab" }, { seeds: 3 });
    await expect(study.run({ backend: "hf-jobs" })).rejects.toThrow(
      /^3 jobs .* at most \$60\.01, billed to lab.*--yes/,
    );
    expect(service.seen.map(({ method }) => method)).not.toContain("POST");
  });

  it.each<[string, () => unknown]>([
    ['The nearest is "a100-large"', () => write({ flavor: "a100-larg" })],
    ["leaves no time to work", () => write({ timeLimit: "00:01:00" })],
    ["NO_SUCH_NAME, which is not set", () => write({ variables: ["NO_SUCH_NAME"] })],
    ["A run takes 2 GPUs, and a100-large has 1", () => study.writeCommand({ gpus: 2 })],
    ["needs a token", () => vi.stubEnv("HF_TOKEN", undefined)],
    ["Check HF_TOKEN", () => vi.stubEnv("HF_TOKEN", "hf_expired")],
    ["offline mode is on", () => vi.stubEnv("HF_HUB_OFFLINE", "1")],
    ["is public, so nothing was put in it", () => service.commit(STORE, {})],
    [
      "Add credit",
      () => service.on(START, (exchange) => answer(exchange, 402, { error: "Payment required" })),
    ],
  ])("with the refusal: %s", async (cause, arrange) => {
    write({});
    arrange();
    await expect(study.run(AGREED)).rejects.toThrow(cause);
    expect(service.jobs).toEqual([]);
    expect(await cancelStudy(study.open())).toBe(0);
  });
});

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { execaSync } from "execa";
import { beforeEach, describe, expect, it, onTestFinished, vi } from "vitest";
import { put } from "../../../corpus/testing/files";
import type { SettingsInput } from "../../../design/settings/schema";
import { findProgram, lacks } from "../../../testing/needs";
import { cancelStudy } from "../cancel";
import { listSubmissions } from "../submissions";
import { SmallStudy, until } from "../testing/study";

const SLURM = { backend: "slurm" } as const;
const FAILS_ON_THE_SECOND_NODE = `import os, torch

def build(vocab, context):
    if os.environ["SLURMD_NODENAME"] == "node2":
        raise ValueError("no good")
    return torch.nn.Embedding(vocab, vocab)
`;
let study: SmallStudy;

/** Only the Slurm of `.ci/start-slurm` will do: on a real cluster these tests would spend an allocation. */
function hasTestSlurm(): boolean {
  const conf = process.env.SLURM_CONF ?? "";
  if (!existsSync(conf) || !findProgram("scontrol")) return false;
  return /^ClusterName=yardstick$/m.test(readFileSync(conf, "utf8"));
}

function write(slurm: SettingsInput["slurm"], settings: SettingsInput = {}): void {
  study.write({ ...settings, slurm: { gpus: 0, cpus: 1, ...slurm } });
}

/** A line for each of the study's jobs that has not ended. */
function queue(format: string, name = listSubmissions(study.folder)[0]?.id): string[] {
  const args = [`--name=${name}`, "--array", "--noheader", `--format=${format}`];
  return execaSync("squeue", args, { lines: true }).stdout;
}

describe.skipIf(lacks('Slurm (as root: eval "$(.ci/start-slurm)")', hasTestSlurm()))(
  "a study on Slurm",
  () => {
    beforeEach(async () => {
      study = await SmallStudy.create();
      onTestFinished(async () => void (await cancelStudy(study.open())));
    });

    it("runs once for two commands, as an array with the study's settings and without the user's token", async () => {
      vi.stubEnv("HF_TOKEN", "hf_neverInAJob");
      const setup = ["env", 'scontrol show job "$SLURM_JOB_ID"'];
      const slurm = {
        partition: "main",
        cpus: 2,
        memory: "3G",
        timeLimit: "1-02:00:00",
        args: ["--comment=it's mine"],
      };
      write({ ...slurm, setup, python: study.python }, { arms: ["flash"], seeds: 2 });
      for (const outcome of await Promise.all([study.run(SLURM), study.run(SLURM)])) {
        expect(outcome).toMatchObject({ ran: 3, left: 0, failures: [], detached: false });
      }
      expect(study.messages.filter((message) => message.startsWith("Submitted"))).toHaveLength(1);
      expect(study.files(/\.events$/)).toHaveLength(3);
      const log = study.read(/slurm\/.*\.log$/);
      for (const asked of [
        "Partition=main",
        "NumCPUs=2",
        "MinMemoryNode=3G",
        "TimeLimit=1-02:00:00",
        "it's mine",
      ]) {
        expect(log).toContain(asked);
      }
      expect(log).not.toContain("hf_neverInAJob");
      expect(study.files(/(^|\/)ran$|^\.yardstick|submissions\//)).toEqual([]);
    });

    it("tunes and stops early with the runs and losses of a local study", async () => {
      study.writeDesign({ slurm: { gpus: 0, cpus: 1, jobs: 2 } });
      const whole = { ran: 10, left: 0, failures: [] };
      expect(await study.run({ out: join(study.folder, "here") })).toMatchObject(whole);
      expect(await study.run(SLURM)).toMatchObject(whole);
      expect(study.losses()).toEqual(study.losses("here/"));
    });

    it("checkpoints on the time-limit signal, is requeued, and ends with the losses of an undisturbed run", async () => {
      write({ timeLimit: "00:10:00" });
      study.hold();
      const running = study.run(SLURM);
      await until(() => study.step > 0);
      // Slurm looks at time limits twice a minute, and will find that this one's warning is due.
      const [id] = queue("%i");
      execaSync("scontrol", ["update", `JobId=${id}`, "TimeLimit=2"]);
      await until(() => study.messages.some((message) => message.includes("goes back into the queue")));
      expect(study.files(/checkpoints\/.*\.pt$/)).toHaveLength(1);
      await until(() => queue("%T")[0] === "PENDING");
      execaSync("scontrol", ["update", `JobId=${id}`, "TimeLimit=10"]);
      study.release();
      await study.run({ out: join(study.folder, "here") });

      expect(await running).toMatchObject({ ran: 1, left: 0, failures: [] });
      expect(study.read(/^runs\/.*\.log$/)).toMatch(/resumed at step [1-9]/);
      expect(study.losses()).toEqual(study.losses("here/"));
      expect(study.files(/checkpoints\/.*\.pt$/)).toEqual([]);
    }, 180_000);

    it("detaches, attaches, outlives an interrupt, and keeps a checkpoint when cancelled", async () => {
      write({});
      study.hold();
      expect(await study.run({ ...SLURM, detach: true })).toMatchObject({ detached: true, left: 1 });
      const name = listSubmissions(study.folder)[0]?.id;
      const interrupt = new AbortController();
      const attached = study.run({ ...SLURM, signal: interrupt.signal });
      await until(() => study.step > 0);
      interrupt.abort();
      expect(await attached).toMatchObject({ detached: true });
      expect(queue("%T")).toEqual(["RUNNING"]);

      expect(await cancelStudy(study.open())).toBe(1);
      expect(queue("%T", name)).toEqual([]);
      expect(study.files(/checkpoints\/.*\.pt$|^runs\/.*\.json$/)).toEqual([expect.stringMatching(/\.pt$/)]);
    });

    it("spans two nodes with one run, to the losses of one process, and outlives a rank that fails", async () => {
      const recipe = { steps: 5, batch: 2, context: 8, warmup: 2, evalEvery: 0, evalBatches: 2 };
      const model = { file: "model.py", factory: "build" };
      put(study.folder, "model.py", FAILS_ON_THE_SECOND_NODE);
      const arms = [
        { name: "fails", optimizer: "ref", model, probe: false },
        { name: "ref", parallel: "fsdp2", probe: false },
      ] as const;
      write({ nodes: 2, jobs: 1, python: study.python }, { recipe, gpus: 2, arms: [...arms] });
      const { ran, failures } = await study.run(SLURM);
      expect(ran).toBe(1);
      expect(failures).toMatchObject([{ message: expect.stringMatching(/^Rank 1 .* no good/) }]);

      write({}, { recipe, arms: [{ name: "ref", probe: false }] });
      await study.run({ out: join(study.folder, "here") });
      const numbers = (folder: string) => study.losses(folder).map(Number).filter(Boolean);
      expect(numbers("here/")).toHaveLength(5);
      expect(numbers("")).toEqual(numbers("here/").map((loss) => expect.closeTo(loss, 4)));
    }, 300_000);

    it("tells why a job ended early", async () => {
      write({ setup: ["no-such-module load cuda", "touch ran"], python: study.python });
      expect(await study.run(SLURM)).toMatchObject({ ran: 0, left: 1 });
      expect(study.messages.at(-1)).toContain("no-such-module: command not found");
      expect(study.files(/^ran$/)).toEqual([]);
    });

    it("trains nothing on the CPU of a job that was given a GPU by --gpus-per-node", async () => {
      write({ args: ["--gpus-per-node=1"], setup: ["export CUDA_VISIBLE_DEVICES="], python: study.python });
      await expect(study.run(SLURM)).rejects.toThrow(/GPU/);
      expect(study.files(/^runs\//)).toEqual([]);
    });

    it("runs a command in the environment that the set-up lines leave, and keeps its secrets", async () => {
      vi.stubEnv("WANDB_API_KEY", "only-for-the-command");
      study.writeCommand({ gpus: 0, slurm: { cpus: 1, jobs: 2, setup: ["export PYTHONPATH=/mine", "env"] } });
      expect(await study.run(SLURM)).toMatchObject({ ran: 4, left: 0, failures: [] });
      expect(
        study.read(/^runs\/.*\.log$/).match(/^(PYTHONPATH=.*\/observe[\w/]*:\/mine$|WANDB_API_KEY=)/gm),
      ).toHaveLength(8);
      expect(study.read(/\.(log|events|sh|json)$/)).not.toContain("only-for-the-command");
    });

    it.each<[RegExp, SettingsInput["slurm"]]>([
      [/invalid partition/i, { partition: "$(no-such-partition)" }],
      [/leaves no time to work/, { timeLimit: "00:03:00" }],
      [/may not have --output/, { args: ["--output=elsewhere"] }],
    ])("refuses with %s, and leaves nothing on record", async (cause, slurm) => {
      write({ ...slurm, python: study.python });
      await expect(study.run(SLURM)).rejects.toThrow(cause);
      expect(listSubmissions(study.folder)).toEqual([]);
    });
  },
);

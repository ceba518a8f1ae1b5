import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, it, vi } from "vitest";
import { SlurmSettings } from "../../../design/settings/cluster-schema";
import { scratchFolder, write } from "../../../testing/scratch";
import { cancelStudy } from "../cancel";
import { listSubmissions } from "../submissions";
import { SmallStudy } from "../testing/study";
import { allocate, sbatchOptions } from "./commands";

it.each([
  [{}, null, 1, ["--gres=gpu:1"]],
  [{}, 4, 4, ["--gres=gpu:4"]],
  [{}, 0, 0, []],
  [{ gpus: "h100:8" }, 4, 8, ["--gres=gpu:h100:8"]],
  [{ args: ["--gpus-per-node=a100:2"] }, 2, 2, []],
  [{ gpus: 0, args: ["--gres=tmp:10,gpu:a100"] }, null, 1, []],
  [{ args: ["--gres=gpumem:20"] }, null, 1, ["--gres=gpu:1"]],
])("with %j, runs that take %s GPUs get jobs with %i", (settings, needed, count, option) => {
  expect(allocate(SlurmSettings.parse(settings), [needed])).toEqual({ nodes: 1, count, option });
});

it.each([
  [{ nodes: 2 }, [null, 16], 2, 8],
  [{ nodes: 4, gpus: 8 }, [4, 16], 2, 8],
  [{ nodes: 4, gpus: 8 }, [12], 2, 8],
  [{ nodes: 4 }, [null], 1, 1],
  [{ nodes: 2, gpus: 0 }, [4], 2, 0],
])("with %j, runs that take %j GPUs get %i nodes with %i each", (settings, needs, nodes, count) => {
  expect(allocate(SlurmSettings.parse(settings), needs)).toMatchObject({ nodes, count });
});

it("refuses jobs with too few GPUs for a run, and abbreviations of its own options", () => {
  const one = { nodes: 1, count: 0, option: [] };
  expect(() => allocate(SlurmSettings.parse({ gpus: 2 }), [4])).toThrow("slurm.gpus asks for 2");
  expect(() => allocate(SlurmSettings.parse({ gpus: 4, nodes: 2 }), [7])).toThrow("equal shares");
  expect(() => allocate(SlurmSettings.parse({ gpus: 0 }), [1], true)).toThrow("asks for 0");
  expect(() => allocate(SlurmSettings.parse({ nodes: 2 }), [2], true)).toThrow("runs on one node");
  expect(() => sbatchOptions(SlurmSettings.parse({ args: ["--job=x"] }), one)).toThrow("may not have --job");
  expect(sbatchOptions(SlurmSettings.parse({ args: ["--time-min=5"] }), one)).toContain("--time-min=5");
});

describe("a site with two clusters", () => {
  const DETACHED = { backend: "slurm", detach: true } as const;
  let [study, bin] = [] as unknown as [SmallStudy, string];
  const program = (name: string, body: string) =>
    chmodSync(write(join(bin, name), `#!/bin/sh\ncd "$(dirname "$0")"\n${body}\n`), 0o755);

  beforeEach(async () => {
    [study, bin] = [await SmallStudy.create(), scratchFolder()];
    program("sbatch", 'echo "RUNNING|None" >queue; echo "77;far"');
    program(
      "squeue",
      'case "$*" in *--clusters=far\\ *) echo "CLUSTER: far"; cat queue 2>/dev/null || true;; esac',
    );
    program("scancel", 'case "$*" in *--clusters=far) : >queue;; esac');
    vi.stubEnv("PATH", `${bin}:${process.env.PATH}`);
  });

  it.each(["--cluster", "SBATCH_CLUSTERS"])("keeps and ends a job on the one that %s led to", async (way) => {
    if (way === "SBATCH_CLUSTERS") vi.stubEnv(way, "near,far");
    study.write({ slurm: { python: study.python, args: way === "--cluster" ? ["--cluster=near,far"] : [] } });
    await study.run(DETACHED);
    await study.run(DETACHED);
    expect(
      study.messages.filter((message) => /^(Submitted Slurm job 77 on far|Attaching)/.test(message)),
    ).toHaveLength(2);
    expect(study.files(/slurm\/.*\/__main__\.py$/)).not.toEqual([]);
    expect(await cancelStudy(study.open())).toBe(1);
    expect(readFileSync(join(bin, "queue"), "utf8")).toBe("");
  });

  it("queues nothing from a file system without locks", async () => {
    program("flock", 'echo "flock: Function not implemented" >&2; exit 65');
    study.write({ slurm: { python: study.python } });
    await expect(study.run(DETACHED)).rejects.toThrow(
      /without locks \(flock: Function not implemented\).*--out/,
    );
    expect(listSubmissions(study.folder)).toEqual([]);
  });
});

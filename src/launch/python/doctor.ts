import { existsSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { execa } from "execa";
import { hasGpu } from "../../core/gpu";
import { cachePath } from "../../core/paths";
import { redact } from "../secrets";
import { findSystemPython, locatePython, type Python, pythonVersion, resolvePython } from "./interpreter";

const GIB = 2 ** 30;

/** The first driver that runs CUDA 13, which the pinned torch is built with. */
const MIN_DRIVER = 580;

/** `note`: worth knowing, but nothing is broken. */
export interface Finding {
  topic: string;
  level: "ok" | "note" | "problem";
  /** What was found and, unless all is well, the cure. */
  text: string;
}

/** What `python -m yardstick.info` prints. */
export interface TorchInfo {
  torch: string;
  cuda: string | null;
  devices: { name: string; memory_bytes: number; bf16: boolean }[];
}

const finding = (topic: string, level: Finding["level"], text: string): Finding => ({ topic, level, text });

async function checkPython(python: Python): Promise<Finding[]> {
  try {
    const executable = python.managed ? await findSystemPython() : (await resolvePython()).executable;
    const found = finding("Python", "ok", `${await pythonVersion(executable)} (${executable})`);
    if (!python.managed) return [found];
    const { failed } = await execa(executable, ["-c", "import ensurepip, venv"], { reject: false });
    const cure = "missing. Install it (apt install python3-venv), or set YARDSTICK_PYTHON.";
    return [found, finding("venv", failed ? "problem" : "ok", failed ? cure : "available")];
  } catch (error) {
    return [finding("Python", "problem", (error as Error).message)];
  }
}

async function checkDriver(): Promise<Finding> {
  const query = ["--query-gpu=driver_version", "--format=csv,noheader"];
  const { failed, stdout, code } = await execa("nvidia-smi", query, { reject: false, timeout: 30_000 });
  if (code === "ENOENT" && !hasGpu()) {
    return finding(
      "driver",
      "note",
      "no NVIDIA driver. The cpu preset and finished studies need none; to train on a GPU, install it.",
    );
  }
  if (failed)
    return finding(
      "driver",
      "problem",
      "nvidia-smi fails. Reinstall the NVIDIA driver, or restart after its update.",
    );
  return finding("driver", "ok", `NVIDIA ${stdout.split("\n")[0]}`);
}

/** What the GPUs look like from torch. `gpu`: the machine has one. */
export function judgeCuda({ cuda, devices }: TorchInfo, gpu: boolean): Finding[] {
  if (devices.length > 0) {
    return devices.map(({ name, memory_bytes, bf16 }) => {
      const text = `${name}, ${Math.round(memory_bytes / GIB)} GiB, CUDA ${cuda}`;
      return bf16
        ? finding("CUDA", "ok", text)
        : finding("CUDA", "note", `${text}. It has no bf16, so runs are slow.`);
    });
  }
  if (!gpu)
    return [
      finding("CUDA", "note", "no GPU. Run GPU studies elsewhere, with `yardstick export` or --backend."),
    ];
  const cure = cuda
    ? `torch cannot reach the GPU. Update the driver to one for CUDA ${cuda} (CUDA 13 needs ${MIN_DRIVER} or newer).`
    : "this torch is a CPU build. Install a CUDA build, and look for a CPU index in `pip config list`.";
  return [finding("CUDA", "problem", cure)];
}

async function checkTorch({ executable, managed, env }: Python): Promise<Finding[]> {
  const { failed, stdout, stderr } = await execa(executable, ["-m", "yardstick.info"], {
    env,
    reject: false,
  });
  if (!failed) {
    const info: TorchInfo = JSON.parse(stdout);
    return [finding("PyTorch", "ok", info.torch), ...judgeCuda(info, hasGpu())];
  }
  if (managed && !existsSync(`${managed}/base.installed`)) {
    return [finding("PyTorch", "note", `not set up yet. The first run installs it in ${managed}.`)];
  }
  const cure = managed
    ? `Delete ${managed}; the next run makes it again.`
    : "Install torch and numpy, or unset YARDSTICK_PYTHON.";
  return [finding("PyTorch", "problem", `${redact(stderr).split("\n").at(-1) || "does not start"}. ${cure}`)];
}

function checkDisk(folder: string, neededGib: number, cure: string): Finding {
  let existing = folder;
  while (!existsSync(existing)) existing = dirname(existing);
  const { bavail, bsize } = statfsSync(existing);
  const freeGib = (bavail * bsize) / GIB;
  const text = `${freeGib.toFixed(1)} GiB free for ${folder}`;
  if (freeGib >= neededGib) return finding("disk", "ok", text);
  return finding("disk", "problem", `${text}, where about ${neededGib} are needed. Free some, or ${cure}.`);
}

/** What this machine has and lacks. It installs nothing. */
export async function examineMachine(): Promise<Finding[]> {
  const python = locatePython();
  const [interpreter, driver, torch] = await Promise.all([
    checkPython(python),
    checkDriver(),
    checkTorch(python),
  ]);
  const hasPython = interpreter[0]?.level === "ok";
  return [
    finding("Node.js", "ok", process.versions.node),
    ...interpreter,
    ...(hasPython ? torch : []),
    driver,
    checkDisk(cachePath(), hasGpu() ? 10 : 2, "set YARDSTICK_CACHE to another folder"),
    checkDisk(process.cwd(), hasGpu() ? 3 : 1, "give --out"),
  ];
}

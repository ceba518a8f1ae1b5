import { existsSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { execa } from "execa";
import { hasGpu } from "../../core/gpu";
import { cachePath } from "../../core/paths";
import { redact } from "../../files/secrets";
import {
  findSystemPython,
  type GpuSurvey,
  lastLine,
  locatePython,
  pythonVersion,
  resolvePython,
  surveyGpus,
} from "./interpreter";

const GIB = 2 ** 30;

/** What `python -m yardstick.info` prints. */
interface TorchInfo {
  torch: string;
  cuda: string | null;
  rocm: string | null;
  devices: { name: string; memory_bytes: number; bf16: boolean }[];
  /** Why `devices` is empty, and the cure. */
  fault: string | null;
}

/** Whose GPU a machine has. */
type Vendor = "nvidia" | "amd" | "apple" | null;

const NO_VENV = "missing. Install it (apt install python3-venv), or set YARDSTICK_PYTHON.";
const NO_GPU = {
  none: "no GPU. Run GPU studies elsewhere, with `yardstick export` or --backend.",
  amd: "an AMD GPU, which is used only if YARDSTICK_PYTHON has a ROCm build of torch. Without one, small studies run on the CPU and large ones are refused.",
  apple:
    "Apple's GPU is not used: built-in training runs on the CPU. Your own command may use it, but its GPU memory is not measured.",
};

/** `note`: worth knowing, but nothing is broken. `text` says what was found and, unless all is well, the cure. */
const finding = (topic: string, level: "ok" | "note" | "problem", text: string) => ({ topic, level, text });
type Finding = ReturnType<typeof finding>;

/** A problem if there is a `fault`. */
const check = (topic: string, fault: string | null | false, text: string): Finding =>
  finding(topic, fault ? "problem" : "ok", fault || text);

/** What can be known without torch. A user's own torch may run where the pinned one does not. */
export function judgeSurvey({ gpus, pip, fault, compiler_fault }: GpuSurvey, managed: boolean): Finding[] {
  const build = managed && pip[0] ? `, for which ${pip[0]} is taken` : "";
  const names = [...new Set(gpus)].join(", ") || "NVIDIA, without nvidia-smi";
  return [
    fault && !managed ? finding("driver", "note", fault) : check("driver", fault, names + build),
    check("compiler", compiler_fault, "a C compiler and Python.h, for Triton"),
  ];
}

/** What the GPUs look like from torch; null if there is no torch to ask. */
export function judgeGpus(info: TorchInfo | null, vendor: Vendor): Finding[] {
  if (info && info.devices.length > 0) {
    return info.devices.map(({ name, memory_bytes, bf16 }) => {
      const remark = info.rocm
        ? `ROCm ${info.rocm}. It is used, but Yardstick is not tested on AMD GPUs.`
        : `CUDA ${info.cuda}${bf16 ? "" : ". It has no bf16, so runs are slow."}`;
      const level = bf16 && !info.rocm ? "ok" : "note";
      return finding("GPU", level, `${name}, ${Math.round(memory_bytes / GIB)} GiB, ${remark}`);
    });
  }
  if (info?.fault && (vendor === "nvidia" || (vendor === "amd" && info.rocm)))
    return [finding("GPU", "problem", info.fault)];
  return vendor === "nvidia" ? [] : [finding("GPU", "note", NO_GPU[vendor ?? "none"])];
}

async function checkTorch(vendor: Vendor): Promise<Finding[]> {
  const { executable, managed, env } = await locatePython();
  const { failed, stdout, stderr } = await execa({ env, reject: false })`${executable} -m yardstick.info`;
  if (!failed) {
    const info: TorchInfo = JSON.parse(lastLine(stdout));
    return [finding("PyTorch", "ok", info.torch), ...judgeGpus(info, vendor)];
  }
  const cure = managed
    ? `Delete ${managed}; the next run makes it again.`
    : "Install torch and numpy, or unset YARDSTICK_PYTHON. A study of your own command needs neither.";
  const torch =
    managed && !existsSync(`${managed}/base.installed`)
      ? finding("PyTorch", "note", `not set up yet. The first run installs it in ${managed}.`)
      : finding("PyTorch", "problem", `${lastLine(redact(stderr)) || "does not start"}. ${cure}`);
  return [torch, ...judgeGpus(null, vendor)];
}

async function checkPython(): Promise<Finding[]> {
  const managed = !process.env.YARDSTICK_PYTHON;
  const vendor =
    (["nvidia", "amd"] as const).find(hasGpu) ?? (process.platform === "darwin" ? "apple" : null);
  const executable = managed ? await findSystemPython({ torch: true }) : (await resolvePython()).executable;
  const venv = managed && (await execa(executable, ["-c", "import ensurepip, venv"], { reject: false }));
  const survey = vendor === "nvidia" ? await surveyGpus(executable, true) : null;
  return [
    finding("Python", "ok", `${await pythonVersion(executable)} (${executable})`),
    ...(venv ? [check("venv", venv.failed && NO_VENV, "available")] : []),
    ...(survey ? judgeSurvey(survey, managed) : []),
    ...(managed && survey?.fault ? [] : await checkTorch(vendor)),
  ];
}

function checkDisk(folder: string, neededGib: number, cure: string): Finding {
  let existing = folder;
  while (!existsSync(existing)) existing = dirname(existing);
  const { bavail, bsize } = statfsSync(existing);
  const freeGib = (bavail * bsize) / GIB;
  const text = `${freeGib.toFixed(1)} GiB free for ${folder}`;
  const fault = `${text}, where about ${neededGib} are needed. Free some, or ${cure}.`;
  return check("disk", freeGib < neededGib && fault, text);
}

/** What this machine has and lacks. It installs nothing. */
export async function examineMachine(): Promise<Finding[]> {
  return [
    finding("Node.js", "ok", process.versions.node),
    ...(await checkPython().catch((error: Error) => [finding("Python", "problem", error.message)])),
    checkDisk(cachePath(), hasGpu() ? 10 : 2, "set YARDSTICK_CACHE to another folder"),
    checkDisk(process.cwd(), hasGpu() ? 3 : 1, "give --out"),
  ];
}

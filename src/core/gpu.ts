import { existsSync } from "node:fs";
import { packageJson } from "./paths";

/** Each vendor's driver files, and the values of `CUDA_VISIBLE_DEVICES` that hide all GPUs. Python reads it too. */
const RULE = packageJson<Record<"nvidia" | "amd" | "hiddenBy", string[]>>("python/yardstick/gpu.json");

/** Whether this machine offers such a GPU. It starts no process, so a notebook cell may call it at once. */
export function hasGpu(vendor: "nvidia" | "amd" = "nvidia"): boolean {
  const isHidden = RULE.hiddenBy.includes(process.env.CUDA_VISIBLE_DEVICES ?? "all");
  return !isHidden && RULE[vendor].some((file) => existsSync(file));
}

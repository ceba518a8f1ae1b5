import { existsSync, readFileSync } from "node:fs";
import { packagePath } from "./paths";

/** Each vendor's driver files, and the values of `CUDA_VISIBLE_DEVICES` that hide all GPUs. Python reads it too. */
const RULE: Record<"nvidia" | "amd" | "hiddenBy", string[]> = JSON.parse(
  readFileSync(packagePath("python", "yardstick", "gpu.json"), "utf8"),
);

/** Whether this machine offers such a GPU. It starts no process, so a notebook cell may call it at once. */
export function hasGpu(vendor: "nvidia" | "amd" = "nvidia"): boolean {
  const isHidden = RULE.hiddenBy.includes(process.env.CUDA_VISIBLE_DEVICES ?? "all");
  return !isHidden && RULE[vendor].some((file) => existsSync(file));
}

import { existsSync } from "node:fs";

/** Linux and WSL. */
const DRIVER_FILES = ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so"];

/** Whether this machine offers an NVIDIA GPU. It starts no process, so a notebook cell may call it at once. */
export function hasGpu(): boolean {
  const isHidden = ["", "-1"].includes(process.env.CUDA_VISIBLE_DEVICES ?? "all");
  return !isHidden && DRIVER_FILES.some((file) => existsSync(file));
}

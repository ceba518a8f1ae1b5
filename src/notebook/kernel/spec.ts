import { join } from "node:path";
import { packagePath } from "../../core/paths";
import { writeIfChanged } from "../../files/write";
import { plotlySource } from "../../html/template";

export const KERNEL_NAME = "yardstick";
export const KERNEL_SCRIPT = packagePath("dist/notebook/kernel/main.js");

const PLOTLY_FILE = "plotly.min.js";

/** Every Jupyter server serves the files in a kernelspec's folder, at this address below its base. */
export const PLOTLY_RESOURCE = `kernelspecs/${KERNEL_NAME}/${PLOTLY_FILE}`;

/** Makes the kernel known to a Jupyter that has `jupyterPath` in its `JUPYTER_PATH`. */
export function writeKernelspec(jupyterPath: string): void {
  const folder = join(jupyterPath, "kernels", KERNEL_NAME);
  const spec = {
    argv: [process.execPath, KERNEL_SCRIPT, "{connection_file}"],
    display_name: "Yardstick (TypeScript)",
    language: "typescript",
  };
  writeIfChanged(join(folder, "kernel.json"), JSON.stringify(spec, null, 2));
  writeIfChanged(join(folder, PLOTLY_FILE), plotlySource());
}

/** A cell with just this text forgets all variables, at far less cost than a new kernel. */
export const RESET_CELL = "%reset";

import { randomBytes } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, join } from "node:path";
import { execa } from "execa";
import { packagePath } from "../core/paths";
import { studyEnvironment } from "../design/open";
import type { Study } from "../design/study";
import { writeIfChanged } from "../files/write";
import { plotlySource } from "../html/template";
import { setUpPython } from "../launch/python/packages";
import { KERNEL_SCRIPT } from "./display";
import { listNotebooks, ownNotebookFolder } from "./files";

export interface LabOptions {
  /** The first port to try. */
  port: number;
  browser: boolean;
  onMessage(message: string): void;
  /** Called once the server listens, with its address, token included. */
  onReady(url: string): void;
  signal: AbortSignal;
}

const KERNEL_NAME = "yardstick";
const KERNEL = {
  argv: [process.execPath, KERNEL_SCRIPT, "{connection_file}"],
  display_name: "Yardstick (TypeScript)",
  language: "typescript",
};

/** JupyterLab, which tells its address, and ends when its input does: so with this process, however that dies. */
const SERVER = `
import os, signal, sys, threading
from jupyterlab.labapp import LabApp
def follow():
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
threading.Thread(target=follow, daemon=True).start()
server = LabApp.initialize_server(sys.argv[1:])
server.io_loop.add_callback(lambda: os.write(3, f"{server.connection_url}\\n".encode()))
server.start()`;

/** JupyterLab saves as one types, so the package's notebooks are opened as copies. */
function editableNotebooks(study: Study, onMessage: (message: string) => void): string {
  const own = ownNotebookFolder(study);
  if (own) return own;
  const folder = join(study.out, "notebooks");
  for (const file of listNotebooks(packagePath("notebooks"))) {
    writeIfChanged(join(folder, basename(file)), readFileSync(file));
  }
  onMessage(`Copied the notebooks to ${folder}. The report of this study now uses these copies.`);
  return folder;
}

function serverConfig(notebooks: string, jupyterPath: string, token: string, options: LabOptions): object {
  const both = { open_browser: options.browser, log_level: "WARN" };
  const loopback = { ip: "127.0.0.1", port: options.port };
  return {
    IdentityProvider: { token },
    ServerApp: { ...both, ...loopback, root_dir: dirname(notebooks), allow_root: true },
    MappingKernelManager: { default_kernel_name: KERNEL_NAME },
    LabApp: {
      ...both,
      default_url: `/lab/tree/notebooks/${encodeURIComponent(basename(listNotebooks(notebooks)[0] ?? ""))}`,
      workspaces_dir: join(jupyterPath, "workspaces"),
      // These three would call out to the internet.
      news_url: null,
      check_for_updates_class: "jupyterlab.NeverCheckForUpdate",
      extension_manager: "readonly",
    },
  };
}

/** Serves a study's notebooks on loopback until `signal` aborts. Resolves to false if the server failed. */
export async function openLab(study: Study, options: LabOptions): Promise<boolean> {
  const { onMessage, signal } = options;
  const python = await setUpPython(["lab"], { onMessage, signal });
  const notebooks = editableNotebooks(study, onMessage);
  const jupyterPath = join(study.out, ".work", "jupyter");
  const kernel = join(jupyterPath, "kernels", KERNEL_NAME);
  writeIfChanged(join(kernel, "kernel.json"), JSON.stringify(KERNEL, null, 2));
  // Every Jupyter server serves the files in this folder, so `assets/jupyter.js` finds plotly there.
  writeIfChanged(join(kernel, "plotly.min.js"), plotlySource());

  // The token stays out of the study and off the command line, in a folder that only this user can read.
  const secrets = mkdtempSync(join(tmpdir(), "yardstick-lab-"));
  const config = join(secrets, "lab.json");
  const token = randomBytes(24).toString("hex");
  writeIfChanged(config, JSON.stringify(serverConfig(notebooks, jupyterPath, token, options)), "TMPDIR");
  const server = execa(python.executable, ["-c", SERVER, `--config=${config}`], {
    cwd: secrets,
    env: {
      ...python.env,
      ...studyEnvironment(study),
      JUPYTER_PATH: [jupyterPath, process.env.JUPYTER_PATH ?? []].flat().join(delimiter),
      JUPYTER_RUNTIME_DIR: join(secrets, "runtime"),
    },
    stdio: ["pipe", 2, 2, "pipe"],
    cancelSignal: signal,
    forceKillAfterDelay: 30_000,
    reject: false,
  });
  for await (const address of server.iterable({ from: "fd3" })) options.onReady(`${address}?token=${token}`);
  const { failed } = await server;
  rmSync(secrets, { recursive: true, force: true });
  return !failed || signal.aborted;
}

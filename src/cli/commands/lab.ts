import type { Command } from "commander";
import type { OpenOptions } from "../../design/open";
import { interruptibly } from "../interrupts";
import { wholeNumber } from "../numbers";
import { addStudyOptions, STUDY_OR_DEFAULT } from "../study-options";

type Flags = OpenOptions & { port: number; browser: boolean };

async function lab(name: string | undefined, flags: Flags): Promise<void> {
  const { openStudy } = await import("../../design/open.js");
  const { openLab } = await import("../../notebook/lab.js");
  const onReady = (url: string): void => {
    console.error(
      "JupyterLab is ready; Ctrl-C stops it. In VS Code, give this as an existing Jupyter server:",
    );
    console.log(url);
  };
  await interruptibly(async (signal) => {
    const ok = await openLab(openStudy(name, flags), { ...flags, signal, onReady, onMessage: console.error });
    process.exitCode = ok ? 0 : 1;
  });
}

export function register(program: Command): void {
  addStudyOptions(program.command("lab"))
    .description("open a study's notebooks in JupyterLab, on this machine's loopback address")
    .argument("[study]", STUDY_OR_DEFAULT)
    .option("--port <number>", "the first port to try", wholeNumber(0, 65_535), 8888)
    .option("--no-browser", "only print the address")
    .addHelpText(
      "after",
      "\nExamples:\n  yardstick lab my-study\n  yardstick lab cpu --no-browser --port 8890",
    )
    .action(lab);
}

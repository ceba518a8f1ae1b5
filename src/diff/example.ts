import { packagePath } from "../core/paths";
import { setUpPython } from "../launch/python/packages";
import type { Diff } from "./decision";
import { diff } from "./diff";

/**
 * `diff` of `examples/diff/train.py` against itself with one change, in Yardstick's own Python.
 * @example show(await exampleDiff("decay-norms"));
 */
export async function exampleDiff(change: "accumulate" | "decay-norms" | "flash" | "linear"): Promise<Diff> {
  const { executable, env } = await setUpPython(["base"]);
  const ref = ["env", ...Object.entries(env).map((entry) => entry.join("=")), executable, "train.py"];
  return diff({ ref, candidate: [...ref, change], cwd: packagePath("examples", "diff") });
}

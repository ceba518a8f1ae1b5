import { z } from "zod";
import { InputError, suggest } from "../../core/errors";
import type { OptimizerSpec } from "../../core/plan";
import type { Input, ValueFor } from "../input";
import { userSource } from "../sources/sources";
import { BUILT_IN_OPTIMIZERS, FLASH } from "./optimizers";
import type { OptimizerSetting } from "./settings";

/** `code` goes into identities. It is absent for as long as the package stays as it was first found, after its runs. */
const Package = z.object({ hash: z.string().optional(), code: z.string().optional() });

/** A package that no requirement pins may have been edited or upgraded. It may also be on other machines only. */
function packageInput(path: string): Input<z.infer<typeof Package> | null> {
  return {
    section: "code",
    schema: Package,
    keys: () => [path],
    async find(known, { fingerprint }) {
      if (!fingerprint) return known ?? null;
      const { [path]: hash = known?.hash } = await fingerprint([path]);
      return { hash, code: known && (known.hash ?? hash) === hash ? known.code : hash };
    },
  };
}

export function resolveOptimizer(given: OptimizerSetting, place: string, valueFor: ValueFor): OptimizerSpec {
  if (typeof given === "string") {
    const builtIn = BUILT_IN_OPTIMIZERS.get(given);
    if (builtIn) return builtIn;
    const hint = suggest(given, [...BUILT_IN_OPTIMIZERS.keys()]);
    throw new InputError(`${place}: "${given}" is not a built-in name, so it needs an "optimizer". ${hint}`);
  }
  if ("builtIn" in given) {
    const builtIn = resolveOptimizer(given.builtIn, place, valueFor);
    if ("args" in builtIn) return { ...builtIn, args: { ...builtIn.args, ...given.args } };
    throw new InputError(
      `${place}.optimizer: "${given.builtIn}" takes no "args". Change its recipe instead.`,
    );
  }
  if ("import" in given || "file" in given) {
    const { args = {}, weights = "fp32", requires = [] } = given;
    if ("file" in given) return { kind: "file", ...userSource(given, valueFor), weights, requires };
    // torch's version is recorded instead.
    const isLoose = requires.length === 0 && !given.import.startsWith("torch.");
    const code = isLoose && valueFor(packageInput(given.import))?.code;
    return { kind: "import", path: given.import, args, weights, requires, ...(code && { code }) };
  }
  const flash = { ...FLASH, ...given };
  // Lion and SGD have no variance, so its switch must not tell two of them apart.
  return flash.algorithm === "adamw" ? flash : { ...flash, variance: flash.momentum };
}

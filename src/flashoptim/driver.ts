/** A folder of the original driver records no settings, so its arms go by the names that the driver gave them. */

import type { Results } from "../core/results";

interface DriverStudy {
  linear: string[];
  /** The linear arm with its companded one. */
  drawn: string[];
  doubts: string[];
  /** Why no claim about training can be tested. */
  lack: string;
}

/** Undefined for any other study. */
export function driverStudy({ imported, plan }: Results): DriverStudy | undefined {
  if (!imported) return undefined;
  const named = (...names: string[]) => names.filter((name) => plan.arms.some((arm) => arm.name === name));
  const linear = named("linear");
  return {
    linear,
    drawn: linear.length > 0 ? named("flash", "linear") : [],
    doubts: [
      "Imported runs do not show that their states were linear. flashoptim's fused kernel ignores a request for linear states, and then trains as flash does.",
    ],
    lack: "imported runs do not record their settings",
  };
}

import { greatest } from "d3-array";
import type { RunRecord } from "../core/records";
import { isPretrained } from "../core/tasks";
import { sum } from "./moments";
import { figure } from "./words/numbers";

const GROUP_SIZE = 32;
const CORRECTION_BYTES = { split24: 1, split32: 2, bf16: 0, fp32: 0 };
/** Room for step counters and padded groups, in bytes per parameter; a wrong dtype costs 1 or more. */
const SLACK = 0.4;
const STATES = ["momentum", "variance"] as const;

/** Where what was read from the live model and optimizer is not what the arm claims. */
export function findMismatches(record: RunRecord): string[] {
  const { storage, state_check, task } = record;
  const { optimizer, model } = task;
  const dtype = optimizer.kind === "reference" || optimizer.weights === "fp32" ? "float32" : "bfloat16";
  // Frozen weights stay as they were saved.
  const trained = isPretrained(model) && model.lora ? storage.gradients : storage.weights;
  const [found = dtype] = greatest(Object.entries(trained), ([, bytes]) => bytes) ?? [];
  const faults = found === dtype ? [] : [`its weights are ${found}, not ${dtype}`];
  if (optimizer.kind !== "reference" && optimizer.kind !== "flash") return faults;
  const flash = optimizer.kind === "flash" ? optimizer : null;
  const quantised = 1 + (flash?.scales === "fp32" ? 4 : 2) / GROUP_SIZE;
  const sizes: number[] = [];
  for (const state of STATES.slice(0, optimizer.algorithm === "adamw" ? 2 : 1)) {
    const [claimed, live] = [flash?.[state] ?? "fp32", state_check?.[state]];
    sizes.push({ companded: quantised, linear: quantised, bf16: 2, fp32: 4 }[claimed]);
    if (live !== undefined && live !== claimed)
      faults.push(`its ${state} is ${live === "unknown" ? "in an unknown form" : live}, not ${claimed}`);
  }
  // An optimizer has no states before its first step.
  if (record.steps === 0) return faults;
  const due = sum(sizes) + (flash ? CORRECTION_BYTES[flash.weights] : 0);
  const held = sum(Object.values(storage.optimizer)) / countHeld(record);
  if (Math.abs(held - due) > SLACK)
    return [...faults, `its optimizer holds ${figure(held, 4)} bytes per parameter, not ${figure(due, 4)}`];
  const scales = storage.optimizer.float16 ? "fp16" : "fp32";
  if (flash && sizes.includes(quantised) && scales !== flash.scales)
    faults.push(`its scales are not ${flash.scales}`);
  return faults;
}

/** The trained parameters that `storage` covers. FSDP2's shards may be uneven, which their gradients show. */
function countHeld({ storage, task, n_params, n_trained = n_params }: RunRecord): number {
  if (task.parallel !== "fsdp2") return n_trained;
  const { float32 = 0, bfloat16 = 0 } = storage.gradients;
  return float32 / 4 + bfloat16 / 2 || n_trained / (task.gpus ?? 1);
}

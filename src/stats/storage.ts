import type { FlashOptimizer, OptimizerSpec, ReferenceOptimizer, StateStorage } from "../core/plan";
import type { BytesByDtype, RunRecord } from "../core/records";
import { isPretrained } from "../core/tasks";
import { sum } from "./moments";
import { figure } from "./words/numbers";

const GROUP_SIZE = 32;
const CORRECTION_BYTES = { split24: 1, split32: 2, bf16: 0, fp32: 0 };
/** Room for step counters and padded groups, in bytes per parameter; a wrong dtype costs 1 or more. */
const SLACK = 0.4;

type BuiltIn = ReferenceOptimizer | FlashOptimizer;

/** Where what was read from the live model and optimizer is not what the arm claims. */
export function findMismatches(record: RunRecord): string[] {
  const { optimizer } = record.task;
  const weights = checkWeights(record, optimizer);
  if (optimizer.kind !== "reference" && optimizer.kind !== "flash") return weights;
  return [...weights, ...checkStates(record, optimizer), ...checkBytes(record, optimizer)];
}

function checkWeights({ storage, task }: RunRecord, optimizer: OptimizerSpec): string[] {
  const claimed = optimizer.kind === "reference" || optimizer.weights === "fp32" ? "float32" : "bfloat16";
  // Frozen weights stay as they were saved.
  const found = mainDtype(isPretrained(task.model) && task.model.lora ? storage.gradients : storage.weights);
  return found === undefined || found === claimed ? [] : [`its weights are ${found}, not ${claimed}`];
}

function checkStates({ state_check }: RunRecord, optimizer: BuiltIn): string[] {
  return claimedStates(optimizer).flatMap(([state, claimed]) => {
    const found = state_check?.[state];
    if (found === undefined || found === claimed) return [];
    return [`its ${state} is ${found === "unknown" ? "in an unknown form" : found}, not ${claimed}`];
  });
}

/** The trained parameters that `storage` covers. FSDP2's shards may be uneven, which their gradients show. */
function countHeld({ storage, task, n_params, n_trained = n_params }: RunRecord): number {
  if (task.parallel !== "fsdp2") return n_trained;
  const { float32 = 0, bfloat16 = 0 } = storage.gradients;
  return float32 / 4 + bfloat16 / 2 || n_trained / (task.gpus ?? 1);
}

function checkBytes(record: RunRecord, optimizer: BuiltIn): string[] {
  const { storage, steps } = record;
  // An optimizer has no states before its first step.
  if (steps === 0) return [];
  const flash = optimizer.kind === "flash" ? optimizer : null;
  const quantised = 1 + (flash?.scales === "fp32" ? 4 : 2) / GROUP_SIZE;
  const bytes = { companded: quantised, linear: quantised, bf16: 2, fp32: 4 };
  const states = claimedStates(optimizer).map(([, form]) => bytes[form]);
  const claimed = sum(states) + (flash ? CORRECTION_BYTES[flash.weights] : 0);
  const found = sum(Object.values(storage.optimizer)) / countHeld(record);
  if (Math.abs(found - claimed) > SLACK) {
    return [`its optimizer holds ${figure(found, 4)} bytes per parameter, not ${figure(claimed, 4)}`];
  }
  const halfScales = Boolean(storage.optimizer.float16);
  if (!flash || !states.includes(quantised) || halfScales === (flash.scales === "fp16")) return [];
  return [`its scales are not ${flash.scales}`];
}

function claimedStates(optimizer: BuiltIn): ["momentum" | "variance", StateStorage][] {
  const states =
    optimizer.algorithm === "adamw" ? (["momentum", "variance"] as const) : (["momentum"] as const);
  return states.map((state) => [state, optimizer.kind === "flash" ? optimizer[state] : "fp32"]);
}

function mainDtype(bytes: BytesByDtype): string | undefined {
  return Object.entries(bytes).sort(([, a], [, b]) => b - a)[0]?.[0];
}

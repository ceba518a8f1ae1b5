/** One run over several GPUs, and what rules that out. */

import { InputError } from "../../core/errors";
import type { OptimizerSpec, Ranks } from "../../core/plan";
import { releasesGradients } from "./optimizers";
import type { TrainerArm } from "./settings";

/** By an optimizer's name or import path, as each one's source shows. Any other is handed the DTensors. */
const NOT_SHARDED: [RegExp, string][] = [
  [/^muon$|^torch\.optim\.Muon$/, "orthogonalises whole matrices"],
  [/^soap$|^pytorch_optimizer\..*(SOAP|Shampoo)$/, "preconditions whole matrices"],
  [/^adafactor$|^(torch|transformers|pytorch_optimizer)\..*Adafactor$/i, "factors whole matrices"],
  [/^torch\.optim\.LBFGS$/, "flattens all parameters into one vector"],
  [/^kahan$|^(bitsandbytes|optimi)\./, "has kernels that take no DTensors"],
];

function findObstacle(parallel: Ranks["parallel"], optimizer: OptimizerSpec): string | undefined {
  if (parallel === "ddp" && releasesGradients(optimizer))
    return 'gradient release would step before DDP has averaged a gradient. Use "parallel": "fsdp2"';
  if (parallel === "ddp") return undefined;
  const name = "name" in optimizer ? optimizer.name : "path" in optimizer ? optimizer.path : "";
  const [, reason] = NOT_SHARDED.find(([pattern]) => pattern.test(name)) ?? [];
  return reason && `${name} ${reason}, so it cannot step FSDP2's shards. Use "parallel": "ddp"`;
}

/** Nothing for a plain run on one device. */
export function resolveRanks(arm: TrainerArm, wanted: Ranks, optimizer: OptimizerSpec, batch: number): Ranks {
  const { gpus = 1, parallel = gpus > 1 ? "ddp" : undefined } = wanted;
  if (gpus === 0) {
    throw new InputError(
      `${arm.gpus === 0 ? `${arm.place}.` : ""}gpus: 0 is for a "command". To train on the CPU, set CUDA_VISIBLE_DEVICES=-1.`,
    );
  }
  if (!parallel) return {};
  if (batch % gpus !== 0) {
    throw new InputError(
      `${arm.place}: ${gpus} GPUs cannot share a batch of ${batch} evenly. "batch" counts the rows of all GPUs: make it a multiple of ${gpus}.`,
    );
  }
  const obstacle = findObstacle(parallel, optimizer);
  if (obstacle) throw new InputError(`${arm.place}: ${obstacle}, or give this arm "gpus": 1.`);
  return { gpus, parallel };
}

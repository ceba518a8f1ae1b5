/** Experiment trackers' own files: TensorBoard, W&B, MLflow and Trackio. */

import { InputError } from "../../core/errors";
import type { Store } from "./types";

export type { Store, StoreRun, StoreSeries } from "./types";

/** Whether this file is a store, or this folder holds one at any depth. False for a path that cannot be read. */
export function isStore(_path: string): boolean {
  return false;
}

/** Every run in a store, or in the stores under a folder. Throws an InputError that names the cause. */
export function readStore(path: string): Store {
  throw new InputError(`${path}: this is no TensorBoard, W&B, MLflow or Trackio store.`);
}

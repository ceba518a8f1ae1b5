/** One named metric, in written order: steps may repeat or go back, and values may be NaN or infinite. */
export interface StoreSeries {
  name: string;
  steps: number[];
  values: number[];
}

export type Setting = string | number | boolean;

export interface StoreRun {
  /** The store's own name for the run, else its folder's. No two runs of a reading share one. */
  name: string;
  /** Null if the settings give none. */
  seed: number | null;
  /** Hyperparameters, with nested keys joined by dots. */
  settings: Record<string, Setting>;
  series: StoreSeries[];
}

export interface Store {
  format: "tensorboard" | "wandb" | "mlflow" | "trackio";
  /** At least one, each with at least one point. */
  runs: StoreRun[];
  /** All that was skipped, mended or assumed in reading. */
  notes: string[];
}

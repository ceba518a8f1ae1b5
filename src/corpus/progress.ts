export interface Watch {
  /** One long step, such as `downloading val.bin`, counted in bytes. `total` is 0 when unknown. */
  onProgress?: (step: { message: string; done: number; total: number }) => void;
  signal?: AbortSignal;
}

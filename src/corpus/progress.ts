/** One long step of getting tokens ready, counted in bytes. */
export interface CorpusProgress {
  /** For people: `downloading fineweb_val_000000.bin`. */
  message: string;
  done: number;
  /** 0 when unknown. */
  total: number;
}

export interface Watch {
  onProgress?: (progress: CorpusProgress) => void;
  signal?: AbortSignal;
}

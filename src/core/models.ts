const GPTS = ["gpt-tiny", "gpt-7m", "gpt-30m", "gpt-82m", "gpt-124m", "gpt-355m"] as const;

/** The built-in models that a study can train. */
export const TRAINED_MODELS = [...GPTS, "llama-tiny", "llama-30m", "llama-124m", "llama-355m"] as const;

/** ResNet-50 is only probed, never trained. */
export const MODEL_NAMES = [...TRAINED_MODELS, "resnet50"] as const;
export type ModelName = (typeof MODEL_NAMES)[number];

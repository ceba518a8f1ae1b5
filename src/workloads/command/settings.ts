import { z } from "zod";
import { Flag, matching, Text } from "../../core/values";
import { Seconds, type SettingsOf, type WrittenArm } from "../settings";

const Word = z.string().refine((text) => !text.includes("\0"), "must not hold a zero byte");

const vars = z
  .record(z.string(), z.union([Word, z.number(), z.boolean(), z.null()]))
  .optional()
  .describe("The values of the command's other placeholders. null leaves one to each arm.");

/** What a study sets, and an arm may change. */
const shared = {
  command: z
    .array(Word, { error: 'must be a list of arguments, such as ["python", "train.py", "--seed", "{seed}"]' })
    .min(1)
    .max(10_000)
    .refine(([program]) => program !== "", "must start with a program")
    .optional()
    .describe(
      "Your own training script, as a list of arguments with no shell. {seed}, {arm} and {out} are built in.",
    ),
  vars,
  files: z
    .array(Text)
    .max(2000)
    .optional()
    .describe(
      "Files, folders or globs whose content is part of a run's identity, with the local Python modules that they import. Default: the scripts and settings files that the command names.",
    ),
};

export const COMMAND_KEYS = {
  study: {
    ...shared,
    cwd: Text.optional().describe("The folder that the command runs in. Default: that of study.json."),
    injectSeed: Flag.describe("Put a Python script that has no option for its seed on the study's seeds."),
    resume: Flag.describe(
      "The script resumes from {out}, so an interrupted or failed run gets its folder back.",
    ),
    timeoutS: Seconds.optional().describe("A run of the command that takes longer is recorded as timed out."),
  },
  arm: {
    ...shared,
    revision: matching(/^[^-\s\0][^\0]*$/, "a git branch, tag or commit, such as origin/main")
      .optional()
      .describe("Run on the tracked files of this git branch, tag or commit."),
  },
  scale: { vars },
};

export type CommandSettings = SettingsOf<typeof COMMAND_KEYS>;
export type CommandArm = WrittenArm<typeof COMMAND_KEYS>;

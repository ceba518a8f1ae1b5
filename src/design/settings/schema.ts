import { z } from "zod";
import { WAIVABLE } from "../../core/checks";
import { FORMAT } from "../../core/plan";
import { int, listOf, Positive } from "../../core/values";
import { WORKLOADS } from "../../workloads";
import { COMMON_KEYS, type Keys, Name } from "../../workloads/settings";
import { BuiltInName } from "../../workloads/trainer/settings";
import { HfJobsSettings, SlurmSettings } from "./cluster-schema";

/** The intersection of a union's members. */
type AllOf<U> = (U extends unknown ? (one: U) => void : never) extends (all: infer All) => void ? All : never;
type OwnKeys = typeof COMMON_KEYS | (typeof WORKLOADS)[number]["keys"];

/** The keys that any workload has in that part of `study.json`. */
function keysOf<Part extends keyof Keys>(part: Part) {
  const shapes = WORKLOADS.map(({ keys }) => keys[part]);
  return Object.assign({}, COMMON_KEYS[part], ...shapes) as AllOf<OwnKeys[Part]>;
}

const MetricSetting = z.strictObject({
  name: Name.describe("As your script logs it, such as val/acc."),
  better: z.enum(["lower", "higher"]).optional().describe("Needed where the name does not say."),
  unit: Name.optional().describe("As it follows a number, such as `dB`."),
});

const Margin = Positive.optional().describe(
  "The largest gap that you do not care about, in the metric's unit. Fix it first. Default: 0.01 nats, one point of a share, or 1%.",
);

const Speedup = z.strictObject({
  lengths: listOf(z.number().min(0.01).max(100), 20)
    .optional()
    .describe("As multiples of the reference's. Default: 0.5, 0.75, 1.5, 2."),
  seeds: int(2, 100).optional().describe("Runs at each length. Default: 3."),
  setting: Name.optional().describe("The variable that sets a command's length. Default: steps."),
});

/** `study.json`. */
export const Settings = z
  .strictObject({
    $schema: z.string().optional().describe("This schema's place, for editors."),
    $comment: z.string().optional().describe("A note for people."),
    format: int(1, FORMAT).optional().describe("The version of this file's layout."),
    name: Name.optional().describe("The report's title. Default: the folder's name."),
    ...keysOf("study"),
    metric: z
      .union([Name, MetricSetting])
      .optional()
      .describe("What the command's runs are judged by, as they log it. Default: val_loss."),
    arms: z
      .array(z.union([Name, BuiltInName, z.strictObject(keysOf("arm"))]))
      .max(100)
      .default(["ref", "flash"])
      .describe("What to compare: each changes the study's setup. The first is the reference."),
    tuneSeeds: int(1, 20).optional().describe("Runs of each value that tuning tries. Default: 1."),
    scales: listOf(z.strictObject(keysOf("scale")), 20)
      .optional()
      .describe("The same comparison under several setups."),
    speedup: z
      .union([z.boolean(), Speedup])
      .optional()
      .describe("Also train each reference at other lengths, to say what a gap is worth in tokens and time."),
    margin: Margin,
    metrics: listOf(MetricSetting.extend({ margin: Margin }), 20)
      .optional()
      .describe(
        "Several metrics, in place of `metric` and `margin`. All must say yes. Tuning goes by the first.",
      ),
    accept: z
      .array(z.enum(WAIVABLE))
      .optional()
      .describe("Checks that are not to block a yes, by their codes. The answer says so."),
    poolEnvironments: z
      .boolean()
      .default(false)
      .describe("Compare runs although their device or library versions differ."),
    order: z
      .array(z.string())
      .default([])
      .describe("Runs to do first, as ARM_sSEED. The rest follow seed by seed."),
    slurm: SlurmSettings.optional().describe("For `--backend slurm`."),
    hfJobs: HfJobsSettings.optional().describe("For `--backend hf-jobs`."),
  })
  .meta({ title: "Yardstick study" });

/** `study.json` as people write it. */
export type SettingsInput = z.input<typeof Settings>;

/** A study's settings, with its preset and the defaults filled in. */
export type Settings = z.output<typeof Settings>;

/** The content of `study.schema.json`. */
export function jsonSchema(): z.core.JSONSchema.BaseSchema {
  return z.toJSONSchema(Settings, { io: "input", target: "draft-7" });
}

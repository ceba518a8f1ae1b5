import type { TextTable } from "../core/figure";
import type { ProbeRecord } from "../core/records";
import type { Results } from "../core/results";
import { devices, deviceWarnings } from "../plots/probes";
import { textTable } from "../plots/text";
import { figure, list } from "../stats/words/numbers";
import { type Claim, type Finding, judged, RULE, untested } from "./claim";
import { findProbes, gibibytes, onModel, probeScale } from "./probes";
import {
  ALGORITHM_NAMES,
  type Profile,
  type ProfileRow,
  PUBLISHED,
  VARIANT_NAMES,
  type Variant,
} from "./published";

/** The memory and the step time of each profile in the paper's Tables 8 and 6. */
export function profileClaims(results: Results): Claim[] {
  return PUBLISHED.profiles.flatMap((profile) => [
    ...(Object.keys(profile.rows) as ProfileRow[]).map((row) => memoryClaim(results, profile, row)),
    stepClaim(results, profile),
  ]);
}

function profileName({ model, algorithm }: Profile): string {
  return `${model === "resnet50" ? "ResNet-50" : "GPT-2 124M"}, ${ALGORITHM_NAMES[algorithm]}`;
}

function profileProbe(results: Results, profile: Profile, variant: Variant): ProbeRecord | undefined {
  return onModel(findProbes(results, profile.algorithm, variant), profile.model);
}

/** "0.23 / 0.36", as the paper prints it. */
function printed({ parametersGiB, optimizerGiB }: Profile["rows"][ProfileRow]): string {
  return `${parametersGiB.toFixed(2)} / ${optimizerGiB.toFixed(2)}`;
}

/** "0.232 / 0.362", a digit more than the paper prints. */
function measured({ storage }: ProbeRecord): string {
  return `${gibibytes(storage.weights).toFixed(3)} / ${gibibytes(storage.optimizer).toFixed(3)}`;
}

function memoryClaim(results: Results, profile: Profile, row: ProfileRow): Claim {
  const paper = profile.rows[row];
  const probe = profileProbe(results, profile, row);
  const finding = probe ? checkMemory(probe, paper) : untested("not probed");
  const library = row === "splitOnly" ? profileProbe(results, profile, "splitBf16") : undefined;
  return {
    claim: `${profileName(profile)}, ${VARIANT_NAMES[row]}: GiB of parameters / optimizer (${profile.where})`,
    paper: printed(paper),
    ...finding,
    ours: library ? `${finding.ours}; with the library's bf16 states ${measured(library)}` : finding.ours,
  };
}

function checkMemory(probe: ProbeRecord, paper: Profile["rows"][ProfileRow]): Finding {
  const holds =
    Math.abs(gibibytes(probe.storage.weights) - paper.parametersGiB) <= RULE.gib &&
    Math.abs(gibibytes(probe.storage.optimizer) - paper.optimizerGiB) <= RULE.gib;
  return judged(holds, measured(probe), probeScale(probe));
}

function stepClaim(results: Results, profile: Profile): Claim {
  const { reference, flash } = profile.rows;
  return {
    claim: `${profileName(profile)}: flash's step takes about as long as the reference's (${profile.where})`,
    paper: describeTimes(reference.stepMs, flash.stepMs),
    ...checkStep(results, profile, flash.stepMs / reference.stepMs),
  };
}

/** Times depend on the GPU, so the ratio is judged, against the authors' own kernel as in the paper. */
function checkStep(results: Results, profile: Profile, paperRatio: number): Finding {
  const flash = profileProbe(results, profile, "flash");
  if (!flash?.step_ms) return untested("not probed");
  if (flash.implementation !== "flashoptim") return untested("needs the flashoptim library on a GPU");
  const timeOf = (variant: Variant) => {
    const probe = profileProbe(results, profile, variant);
    return probe?.environment.device === flash.environment.device ? probe.step_ms : null;
  };
  const [theirs, ours] = [timeOf("allOff"), timeOf("reference")];
  const aside = ours ? `; against our reference, ${describeTimes(ours, flash.step_ms)}` : "";
  const scale = `${probeScale(flash)}, ${flash.environment.device}`;
  if (!theirs) return untested(`the authors' kernel was not timed in fp32${aside}`, scale);
  const holds = flash.step_ms / theirs <= paperRatio * RULE.stepRatio;
  return judged(holds, describeTimes(theirs, flash.step_ms) + aside, scale);
}

function describeTimes(reference: number, flash: number): string {
  return `${figure(reference)} → ${figure(flash)} ms (×${(flash / reference).toFixed(2)})`;
}

const ROWS = ["reference", "flash", "splitOnly", "splitBf16", "quantisedOnly"] as const;

/** The study's probes of GPT-2 124M and ResNet-50 beside the FlashOptim paper's profile rows, with step times. */
export function profileTable(results: Results): TextTable {
  const found = PUBLISHED.profiles.flatMap((profile) =>
    ROWS.flatMap((variant) => {
      const probe = profileProbe(results, profile, variant);
      return probe ? [{ profile, variant, probe }] : [];
    }),
  );
  const probes = found.map(({ probe }) => probe);
  const rows = found.map(({ profile, variant, probe }) => {
    const paper = variant === "splitBf16" ? null : profile.rows[variant];
    return {
      profile: profileName(profile),
      variant: VARIANT_NAMES[variant],
      "paper's GiB": paper ? printed(paper) : "no such row",
      "our GiB": measured(probe),
      "paper's ms": paper ? String(paper.stepMs) : "",
      "our ms": probe.step_ms === null ? "" : figure(probe.step_ms),
      implementation: probe.implementation,
    };
  });
  const caption = [
    `GiB are parameters / optimizer, and ms the optimizer's step, ours on ${list(devices(probes))}.`,
    "The paper's reference is its authors' own kernel, and it does not define its total, which is left out here.",
  ];
  const lack = "The study has no probes of gpt-124m or resnet50, the models that the paper profiles.";
  return textTable(
    "The paper's profiles beside ours",
    rows.length > 0 ? caption : [lack],
    rows,
    deviceWarnings(probes),
  );
}

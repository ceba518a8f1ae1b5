import type { TextTable } from "../core/figure";
import type { Results } from "../core/results";
import { devices, deviceWarnings } from "../plots/probes";
import { sentences } from "../plots/text";
import { figure, list } from "../stats/words/numbers";
import { measured, printed, profileName, profileProbe } from "./profile-claims";
import { PUBLISHED, VARIANT_NAMES } from "./published";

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
    return [
      profileName(profile),
      VARIANT_NAMES[variant],
      paper ? printed(paper) : "no such row",
      measured(probe),
      paper ? String(paper.stepMs) : "",
      probe.step_ms === null ? "" : figure(probe.step_ms),
      probe.implementation,
    ];
  });
  return {
    kind: "table",
    title: "The paper's profiles beside ours",
    caption:
      rows.length === 0
        ? "The study has no probes of gpt-124m or resnet50, the models that the paper profiles."
        : sentences(
            `GiB are parameters / optimizer, and ms the optimizer's step, ours on ${list(devices(probes))}.`,
            "The paper's reference is its authors' own kernel, and it does not define its total, which is left out here.",
          ),
    warnings: deviceWarnings(probes),
    table: {
      columns: ["profile", "variant", "paper's GiB", "our GiB", "paper's ms", "our ms", "implementation"],
      rows,
    },
  };
}

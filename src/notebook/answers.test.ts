import { expect, test } from "vitest";
import type { RunRecord } from "../core/records";
import { newRun, type Results } from "../core/results";
import { disagreementsFrame, disagreementsTable } from "./answers";

/** Each letter is the answer to one row, and a capital is right. */
function answered(arm: string, outputs: string, role: "seed" | "tune" = "seed") {
  const answers = [...outputs].map((output, at) => ({
    ...{ row: at + 1, prompt: `<b>${at}</b>`, expected: output.toUpperCase(), output },
    scores: { exact_match: Number(output < "a") },
  }));
  return newRun({ label: arm, arm, role, record: { answers } as unknown as RunRecord });
}

const resultsOf = (...runs: Results["runs"]) =>
  ({
    plan: {
      metrics: [{ name: "val_loss" }],
      arms: [
        { name: "ref", reference: null },
        { name: "lora", reference: "ref" },
      ],
    },
    runs,
  }) as unknown as Results;

test("the prompts that the arms score differently come widest first, over their seeds", () => {
  const results = resultsOf(
    ...[answered("ref", "ABcD"), answered("ref", "Abcd"), answered("ref", "abCd", "tune")],
    ...[answered("lora", "AbCd"), answered("lora", "AbCD")],
  );
  const frame = disagreementsFrame(results).loc({
    columns: ["row", "gap", "reference_output", "candidate_output"],
  });
  expect(frame.values).toEqual([
    [3, 1, "c", "C"],
    [2, -0.5, "B", "b"],
  ]);
  const { caption, table } = disagreementsTable(results) ?? {};
  expect(caption).toContain("lora scores higher than ref on 1 prompt, and lower on 1.");
  expect(table?.rows[1]).toEqual([2, "<b>1</b>", "B", "ref (0.5): B", "lora (0): b"]);
});

test("arms that agree get an empty table, and a study without answers none", () => {
  const agreeing = resultsOf(answered("ref", "Ab"), answered("lora", "Ab"));
  expect(disagreementsTable(agreeing)?.table.rows).toEqual([]);
  expect(disagreementsFrame(agreeing).shape[0]).toBe(0);
  expect(disagreementsTable(resultsOf(newRun({ label: "a", arm: "ref" })))).toBeNull();
});

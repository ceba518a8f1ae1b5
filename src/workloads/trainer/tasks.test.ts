import { join } from "node:path";
import { expect, it } from "vitest";
import { labelTask } from "../../core/tasks";
import { editStudy, finish, makeStudy, workOf } from "../../design/testing/studies";
import { describeArm } from "../../stats/words/arms";
import { write } from "../../testing/scratch";
import { requirementsOf } from "./optimizers";

it("a precision, checkpointing and a transform reach an arm's runs and its probe, and no other arm's", async () => {
  const dir = makeStudy({ seeds: 1, arms: ["ref"] });
  await finish(dir);
  const recipe = { precision: "fp8", activationCheckpointing: true } as const;
  const arms = [
    "ref",
    { name: "fp8", recipe },
    { name: "mine", transform: { file: "t.py", args: { k: 1 } } },
  ];
  editStudy(dir, { seeds: 1, arms });
  write(join(dir, "t.py"), "def apply(model, k): ...\n");
  const { missing, plan } = await workOf(dir);
  const transform = { file: expect.stringMatching(/^sources.*t\.py$/), factory: "apply", args: { k: 1 } };
  expect(missing).toMatchObject([
    recipe,
    { transform },
    { recipe, optimizer: { kind: "reference" } },
    { transform },
  ]);
  expect(missing.map((task) => requirementsOf(task).length)).toEqual([1, 0, 1, 0]);
  expect(describeArm(plan, "mine")).toBe("fp32 AdamW, transform t.py:apply(k=1)");

  await finish(dir);
  write(join(dir, "t.py"), "def apply(model, k): return model\n");
  expect((await workOf(dir)).missing.map(labelTask)).toEqual(["mine_gpt-tiny", "mine_s0"]);
});

import { expect, test } from "vitest";
import { defaultMargin, metricNamed, metricWithValues } from "./metric";

test.each([
  [
    "lower",
    "nats",
    "val_loss evalLoss valloss eval/nll train/cross_entropy val_ce lm_loss Loss/val acc/val_loss",
  ],
  ["lower", "bits per byte", "val_bpb val/bits_per_byte"],
  ["lower", null, "val_ppl perplexity top1_error error_rate eval_wer val_mse mse_loss l1_loss dice_loss FID"],
  [
    "higher",
    null,
    "val/acc Acc@1 acc1 valacc top5 eval_f1 macroF1 val_AUC roc_auc BLEU4 eval_rougeL mAP50 mIoU",
  ],
  ["higher", null, "loss/val_acc Accuracy/test f1_score acc_norm metrics/mAP50-95(B) val/top1"],
  ["higher", null, "rollout/ep_rew_mean reward exact_match pass@1 r2 psnr neg_mean_squared_error"],
])("%s is better, in %s, for %s", (better, unit, names) => {
  for (const name of names.split(" "))
    expect(metricNamed(name)).toEqual({ name, better, unit, assumed: false });
});

test("an unknown or mixed name has no direction, unless told", () => {
  const names =
    "quality val_score loss_scale reward_std grad_accum loss/score reward/kl reward_kl accuracy_drop";
  for (const name of `${names} error_reduction loss_acc neg_reward 1-acc std_acc loss_score`.split(" ")) {
    expect(metricNamed(name)).toMatchObject({ better: "lower", unit: null, assumed: true });
  }
  expect(metricNamed("quality", { better: "higher" })).toMatchObject({ better: "higher", assumed: false });
});

test.each([
  ["val_loss", 3.3, 0.01],
  ["val_loss", 0.05, 0.0005],
  ["val_loss", 250, 2.5],
  ["val_mse", 0.051, 0.00051],
  ["val_acc", 0.6, 0.01],
  ["val_acc", 0.99, 0.001],
  ["val_acc", 60, 1],
  ["val_acc", 91.2, 0.88],
  ["val_error", 0.002, 0.0002],
  ["reward", -250, 2.5],
])("the default margin of %s at %d is %d", (name, value, margin) => {
  expect(defaultMargin(metricWithValues(metricNamed(name), [value]), value)).toBe(margin);
});

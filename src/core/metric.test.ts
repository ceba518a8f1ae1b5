import { expect, test } from "vitest";
import { metricNamed } from "./metric";

test.each([
  ["lower", "nats", "val_loss evalLoss valloss eval/nll train/cross_entropy val_ce lm_loss"],
  ["lower", "bits per byte", "val_bpb val/bits_per_byte"],
  ["lower", null, "val_ppl perplexity top1_error error_rate eval_wer val_mse mse_loss l1_loss dice_loss FID"],
  [
    "higher",
    null,
    "val/acc Acc@1 acc1 valacc top5 eval_f1 macroF1 val_AUC roc_auc BLEU4 eval_rougeL mAP50 mIoU",
  ],
  ["higher", null, "rollout/ep_rew_mean reward exact_match pass@1 r2 psnr neg_mean_squared_error"],
])("%s is better, in %s, for %s", (better, unit, names) => {
  for (const name of names.split(" "))
    expect(metricNamed(name)).toEqual({ name, better, unit, assumed: false });
});

test("other names are assumed to be better lower, unless told", () => {
  for (const name of ["quality", "loss_scale", "reward_std", "grad_accum"]) {
    expect(metricNamed(name)).toMatchObject({ better: "lower", unit: null, assumed: true });
  }
  expect(metricNamed("quality", { better: "higher" })).toMatchObject({ better: "higher", assumed: false });
});

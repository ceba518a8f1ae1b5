/** Writes runs as each text format has them. */

export interface Point {
  step: number;
  loss: number;
  /** The last point has one. */
  val?: number;
}

type Writer = (runs: Point[][]) => string[];

/** Runs that follow each other. `validation` is a line after the training line. */
const printed =
  (
    training: (point: Point, total: number) => string,
    validation?: (point: Point, total: number) => string,
  ): Writer =>
  (runs) =>
    runs.flatMap((run) =>
      run.flatMap((point) => {
        const total = run.at(-1)?.step ?? 0;
        return [
          training(point, total),
          ...(validation && point.val !== undefined ? [validation(point, total)] : []),
        ];
      }),
    );

const rows =
  (header: string[], row: (point: Point, run: number) => string[]): Writer =>
  (runs) => [...header, ...runs.flatMap((run, at) => run.flatMap((point) => row(point, at)))];

const ifEvaluated = ({ val }: Point, line: string) => (val === undefined ? [] : [line]);

export const WRITERS: Record<string, Writer> = {
  csv: rows(["run,step,loss,val_loss"], (p, run) => [`r${run},${p.step},${p.loss},${p.val ?? ""}`]),
  "long csv": rows(["seed,step,tag,value"], (p, run) => [
    `${run},${p.step},train/loss,${p.loss}`,
    ...ifEvaluated(p, `${run},${p.step},val/loss,${p.val}`),
  ]),
  lightning: rows(["epoch,step,train_loss,val_loss"], (p) => [
    `0,${p.step},${p.loss},`,
    ...ifEvaluated(p, `0,${p.step},,${p.val}`),
  ]),
  wandb: (runs) => [
    `"Step",${runs.flatMap((_, run) => ["loss", "loss__MIN", "val/loss"].map((name) => `"r${run} - ${name}"`))}`,
    ...(runs[0] ?? []).map(
      ({ step }, at) => `"${step}",${runs.map((run) => `"${run[at]?.loss}","0","${run[at]?.val ?? ""}"`)}`,
    ),
  ],
  jsonl: rows([], (p) => [JSON.stringify({ step: p.step, train: { loss: p.loss }, val_loss: p.val })]),
  json: (runs) => [
    JSON.stringify(
      runs.flatMap((run, seed) => run.map(({ step, loss, val }) => ({ seed, step, loss, val_loss: val }))),
      null,
      1,
    ),
  ],
  "hf-trainer-state": (runs) => [
    JSON.stringify(
      {
        log_history: runs
          .flat()
          .flatMap(({ step, loss, val }) => [
            { step, loss },
            ...(val === undefined ? [] : [{ step, eval_loss: val }]),
          ]),
      },
      null,
      1,
    ),
  ],
  "hf-trainer-output": printed(
    (p) => `{'loss': ${p.loss}, 'step': ${p.step}}`,
    (p) => `{'eval_loss': ${p.val}, 'step': ${p.step}}`,
  ),
  text: printed(
    (p) => `[train] step=${p.step} loss=${p.loss}`,
    (p) => `[eval] step=${p.step} loss=${p.val}`,
  ),
  "llm.c": printed(
    (p) => `s:${p.step} trl:${p.loss} lr:0.0006`,
    (p) => `s:${p.step} tel:${p.val}`,
  ),
  nanogpt: printed(
    (p) => `iter ${p.step}: loss ${p.loss}, time 9.00ms`,
    (p) => `step ${p.step}: val loss ${p.val}`,
  ),
  "build-nanogpt": printed(
    (p) => `${p.step} train ${p.loss}`,
    (p) => `${p.step} val ${p.val}`,
  ),
  "modded-nanogpt": printed(
    (p, n) => `step:${p.step}/${n} train_loss:${p.loss} train_time:9ms`,
    (p, n) => `step:${p.step}/${n} val_loss:${p.val} train_time:9ms`,
  ),
  nanochat: printed(
    (p, n) => `step ${p.step}/${n} (1.00%) | loss: ${p.loss} | lrm: 1.00`,
    (p) => `Step ${p.step} | Validation bpb: ${p.val}`,
  ),
  torchtitan: printed(
    (p) =>
      `[rank0]:step: ${p.step}  loss: -1.00000  grad_norm:  0.5\n[rank3]:step: ${p.step}  loss: ${p.loss}  grad_norm:  0.5`,
    (p) => `[rank3]:validate step: ${p.step}  loss: ${p.val}  memory: 9.00GiB(9.00%)`,
  ),
  megatron: printed(
    (p, n) => ` iteration ${p.step}/ ${n} | lm loss: ${p.loss} | loss scale: 1.0 |`,
    (p) => ` validation loss at iteration ${p.step} | lm loss value: ${p.val} | lm loss PPL: 9.0 |`,
  ),
  fairseq: printed(
    (p) =>
      `[train_inner][INFO] - {"epoch": 1, "update": 0.5, "loss": "${p.loss}", "num_updates": "${p.step}"}`,
    (p) =>
      `[valid][INFO] - {"epoch": 1, "valid_loss": "${p.val}", "valid_num_updates": "${p.step}", "valid_best_loss": "0.1"}`,
  ),
  litgpt: printed(
    (p) =>
      `Epoch 1 | iter ${4 * p.step} step ${p.step} | loss train: ${p.loss}, val: n/a | iter time: 9.00 ms (step)`,
    (p) => `iter ${4 * p.step}: val loss ${p.val}, val time: 9.00 ms`,
  ),
  olmo: printed(
    (p, n) => `INFO [step=${p.step}/${n},epoch=0]\n    train/CrossEntropyLoss=${p.loss}`,
    (p) => `INFO c4\n    eval/c4/CrossEntropyLoss=${p.val}`,
  ),
  torchtune: printed(
    (p) => `Step ${p.step} | loss:${p.loss} lr:2e-05 `,
    (p) => `Step ${p.step} | val_loss:${p.val} `,
  ),
  keras: printed(
    (p, n) =>
      `Epoch ${p.step}/${n}\n9/9 - 1s - 9ms/step - loss: ${p.loss}${p.val === undefined ? "" : ` - val_loss: ${p.val}`}`,
  ),
  mmengine: printed(
    (p, n) => `INFO - Iter(train) [ ${p.step}/${n}]  lr: 1.0e-03  loss: ${p.loss}`,
    (p) => `INFO - Iter(val) [7/7]    loss: ${p.val}`,
  ),
  tqdm: printed(
    (p, n) => ` 50%|██  | ${p.step}/${n} [00:01<00:01,  9.00it/s, loss=${p.loss}]`,
    (p) => `val loss ${p.val}`,
  ),
};

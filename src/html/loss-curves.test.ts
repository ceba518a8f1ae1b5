import { expect, test } from "vitest";
import { LossCurves } from "./loss-curves";
import { html } from "./template";

test("a long launch stays small, and neither a diverged run nor a name spoils the drawing", () => {
  const curves = new LossCurves();
  curves.add([{ task: "probe", step: 0, loss: null }]);
  expect(curves.render()).toBeNull();
  for (let step = 1; step <= 500; step++) {
    curves.add([
      { task: "<ref>", step, loss: 5 + 5 / step },
      { task: "linear", step, loss: step < 450 ? 10 * step : Number.NaN },
    ]);
  }
  const { markup } = html`${curves.render()}`;
  expect(markup.match(/<polyline/g)).toHaveLength(2);
  expect(markup).not.toMatch(/NaN|<ref>/);
  expect(markup).toContain(">15<");
  expect(markup.length).toBeLessThan(8000);
});

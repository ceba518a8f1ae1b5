import { expect, test } from "vitest";
import { summarizeSavings } from "../stats/savings";
import { compareStudy } from "../stats/study";
import type { Comparison } from "../stats/types";
import { syntheticResults } from "../store/testing/synthetic";
import { renderVerdict } from "./verdict";

test.each([
  [
    20,
    /80% lower tokens per second, on [^;]+; training takes 5 times as long/,
    /on 80% fewer tokens per second than/,
  ],
  [95, /5% lower tokens per second, on [^;]+$/, /on 5% fewer tokens per second than/],
  [100, /same tokens per second, on [^;]+$/, /on as many tokens per second as/],
  [150, /50% higher tokens per second, on [^;]+$/, /on 50% more tokens per second than/],
])("a speed of %d against 100 cannot be read as a share of the time", (speed, onCard, inSentence) => {
  const results = syntheticResults();
  for (const { arm, record } of results.runs) if (record) record.tokens_per_s = arm === "ref" ? 100 : speed;
  const [savings] = summarizeSavings(results);
  const card = renderVerdict(compareStudy(results)[0] as Comparison, { savings }).markup;
  const fact = card.slice(card.indexOf("<dt>Speed"), card.indexOf("</dl>"));
  expect(fact.replace(/(<[^>]+>|\s)+/g, " ")).toMatch(onCard);
  expect(savings?.speed).toMatch(inSentence);
});

import { expect, test } from "vitest";
import { openStudy } from "../design/open";
import { writeSyntheticStudy } from "../store/testing/synthetic";
import { scratchFolder } from "../testing/scratch";
import { reloadStudy } from "./run";

const folder = scratchFolder();

test("a notebook sees new results, and not another notebook's changes to the old", async () => {
  const arms = [{ name: "ref" }];
  writeSyntheticStudy(folder, { arms, seeds: 2, steps: 50 });
  const study = openStudy(folder);
  (await reloadStudy(study)).runs.pop();
  expect((await reloadStudy(study)).runs).toHaveLength(2);
  writeSyntheticStudy(folder, { arms, seeds: 3, steps: 50 });
  expect((await reloadStudy(study)).runs).toHaveLength(3);
});

import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, it, onTestFinished } from "vitest";
import { Loopback } from "../testing/loopback";
import { connect, either, timeout } from "./requests";
import type { HubSettings } from "./settings";

it("gives up on a silent hub, even if garbage is collected meanwhile", async () => {
  const hub = new Loopback();
  await hub.start();
  hub.on(/^GET /, () => {});
  setFlagsFromString("--expose-gc");
  const collecting = setInterval(runInNewContext("gc"), 100);
  onTestFinished(() => clearInterval(collecting));
  const { fetch } = connect({ url: hub.url } as HubSettings, either(timeout(400)));
  await expect(fetch(hub.url)).rejects.toThrow(/abort/);
}, 30_000);

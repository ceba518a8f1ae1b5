/** Test files share a process, to load the npm packages once. Each gets our own modules and its settings afresh. */

import { afterAll, vi } from "vitest";

const [cwd, env] = [process.cwd(), { ...process.env }];

afterAll(() => {
  vi.resetModules().restoreAllMocks().useRealTimers().unstubAllGlobals().unstubAllEnvs();
  for (const name of Object.keys(process.env)) if (!(name in env)) delete process.env[name];
  Object.assign(process.env, env);
  process.chdir(cwd);
});

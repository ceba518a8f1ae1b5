import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["src/**/*.test.ts"],
    isolate: false,
    setupFiles: ["src/testing/reset.ts"],
    // Only for a hang: pytest shares the cores.
    testTimeout: 300_000,
    hookTimeout: 300_000,
    // Many tests start trainers, which take the cores; by default, two cores would get one worker.
    maxWorkers: Math.min(availableParallelism(), 4),
  },
});

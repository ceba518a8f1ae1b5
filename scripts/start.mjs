/** `npm start [-- STUDY --out DIR]`: set up, then `yardstick report` in this same process. */

import { setUp } from "./setup.mjs";

await setUp();
// npm runs scripts in the package's root, but the user's paths start where the user is.
process.chdir(process.env.INIT_CWD ?? ".");
process.argv.splice(2, 0, "report");
await import("../dist/cli/main.js");

"use strict";
/** What a test may need from the machine. A test without it skips aloud, and CI fails on that skip. */
Object.defineProperty(exports, "__esModule", { value: true });
exports.chromium = void 0;
exports.lacks = lacks;
exports.sharedPath = sharedPath;
exports.lacksShared = lacksShared;
exports.findProgram = findProgram;
const node_fs_1 = require("node:fs");
const node_path_1 = require("node:path");
const paths_1 = require("../paths");
/** For `skipIf`: true, with a line on standard error, when `found` is falsy. */
function lacks(what, found) {
    if (!found)
        process.stderr.write(`Skipping the tests that need ${what}: this machine lacks it.\n`);
    return !found;
}
/** A path in the folder of sample data that may lie beside the checkout. */
function sharedPath(...parts) {
    return (0, paths_1.packagePath)("..", "shared", ...parts);
}
function lacksShared() {
    return lacks("the sample data in ../shared", (0, node_fs_1.existsSync)(sharedPath("data")));
}
/** The first of these programs on `PATH`. */
function findProgram(...names) {
    const folders = (process.env.PATH ?? "").split(node_path_1.delimiter);
    return names.flatMap((name) => folders.map((folder) => (0, node_path_1.join)(folder, name))).find(node_fs_1.existsSync);
}
exports.chromium = process.env.YARDSTICK_CHROMIUM ?? findProgram("chromium", "chromium-browser", "google-chrome");

"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.packagePath = packagePath;
exports.cachePath = cachePath;
const node_os_1 = require("node:os");
const node_path_1 = require("node:path");
/** A path inside the installed package, which is read and never written. */
function packagePath(...parts) {
    return (0, node_path_1.resolve)(__dirname, "..", ...parts);
}
/** A path inside the per-user cache: Python environments, built corpora, compiled kernels. */
function cachePath(...parts) {
    const home = process.env.XDG_CACHE_HOME || (0, node_path_1.join)((0, node_os_1.homedir)(), ".cache");
    return (0, node_path_1.resolve)(process.env.YARDSTICK_CACHE || (0, node_path_1.join)(home, "yardstick"), ...parts);
}

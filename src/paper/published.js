"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.VARIANT_NAMES = exports.ALGORITHM_NAMES = exports.PUBLISHED = void 0;
exports.identify = identify;
exports.isVariant = isVariant;
const node_fs_1 = require("node:fs");
const paths_1 = require("../paths");
/** The figures that the FlashOptim paper prints. */
exports.PUBLISHED = JSON.parse((0, node_fs_1.readFileSync)((0, paths_1.packagePath)("data", "paper.json"), "utf8"));
exports.ALGORITHM_NAMES = { adamw: "AdamW", sgd: "SGD", lion: "Lion" };
exports.VARIANT_NAMES = {
    reference: "reference",
    flash: "flash",
    gradientRelease: "flash with gradient release",
    splitOnly: "weight split only, fp32 states",
    splitBf16: "weight split only, bf16 states",
    quantisedOnly: "quantised states only",
};
/** Which of the paper's set-ups an optimizer is, by its settings: a name can be anything. */
function identify(spec) {
    if (spec.kind === "reference")
        return { algorithm: spec.algorithm, variant: "reference" };
    if (spec.kind !== "flash")
        return null;
    if (spec.algorithm === "adamw" && spec.momentum !== spec.variance)
        return null;
    if (spec.momentum === "companded" && spec.scales !== "fp16")
        return null;
    const variants = spec.gradientRelease
        ? { "split24 companded": "gradientRelease" }
        : {
            "split24 companded": "flash",
            "split24 fp32": "splitOnly",
            "split24 bf16": "splitBf16",
            "fp32 companded": "quantisedOnly",
        };
    const variant = variants[`${spec.weights} ${spec.momentum}`];
    return variant ? { algorithm: spec.algorithm, variant } : null;
}
function isVariant(spec, algorithm, variant) {
    const found = identify(spec);
    return found?.algorithm === algorithm && found.variant === variant;
}

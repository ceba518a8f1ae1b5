"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.missingWarnings = missingWarnings;
exports.checkArms = checkArms;
exports.modelName = modelName;
const errors_1 = require("../errors");
const text_1 = require("./text");
/** Warnings for the planned tasks that a figure would have drawn: those that failed, and those not yet run. */
function missingWarnings(results, concerns) {
    const failed = results.failures.filter((failure) => concerns(failure.task));
    const pending = results.pending.filter(concerns);
    const causes = failed.map((failure) => `${describeTask(failure.task)} (${failure.cause})`);
    return [
        ...(failed.length > 0 ? [`${countTasks(failed.map(({ task }) => task))} gave no result: ${(0, text_1.list)(causes)}.`] : []),
        ...(pending.length > 0 ? [`Not yet run, ${countTasks(pending)}: ${(0, text_1.list)(pending.map(describeTask))}.`] : []),
    ];
}
/** Refuses a name that is no arm of the study, so that a typing slip does not pass for missing data. */
function checkArms(results, names) {
    const known = results.plan.arms.map((arm) => arm.name);
    const unknown = names.find((name) => !known.includes(name));
    if (unknown !== undefined) {
        throw new errors_1.InputError(`The study has no arm "${unknown}". Its arms are: ${known.join(", ")}.`);
    }
}
/** A built-in model's name, or the name of the user's factory. */
function modelName(model) {
    return typeof model === "string" ? model : model.factory;
}
function countTasks(tasks) {
    return (0, text_1.count)(tasks.length, tasks[0]?.kind === "run" ? "run" : "probe");
}
function describeTask(task) {
    if (task.kind === "run")
        return `${task.arm} seed ${task.initSeed}`;
    return task.kind === "probe" ? `${task.variant} on ${modelName(task.model)}` : "the weight-splitting sweep";
}

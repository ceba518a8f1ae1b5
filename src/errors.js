"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
exports.InputError = void 0;
/** Bad input from the user. The message names the file, the cause and the cure; commands exit with 2. */
class InputError extends Error {
    name = "InputError";
}
exports.InputError = InputError;

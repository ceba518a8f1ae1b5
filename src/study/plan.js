"use strict";
/** The plan: all that Python is told. `python/yardstick/plan.py` reads the same shape. */
Object.defineProperty(exports, "__esModule", { value: true });
exports.NUMERICS = exports.FORMAT = void 0;
/** The version of every stored file's layout. */
exports.FORMAT = 1;
/** Part of every run's identity. Raise it when a change moves the numbers that a run gives. */
exports.NUMERICS = 1;

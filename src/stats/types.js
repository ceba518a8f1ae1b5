"use strict";
/** What the statistics return. All of it is strict JSON: a figure that does not exist is `null`. */
Object.defineProperty(exports, "__esModule", { value: true });

"use strict";
/** What Python writes. A non-finite number is stored as `null`. */
Object.defineProperty(exports, "__esModule", { value: true });

#!/usr/bin/env node
"use strict";
Object.defineProperty(exports, "__esModule", { value: true });
const node_fs_1 = require("node:fs");
const node_path_1 = require("node:path");
const commander_1 = require("commander");
const errors_1 = require("../errors");
async function main() {
    const program = new commander_1.Command("yardstick")
        .description("Does a cheaper optimizer cost any quality beyond seed noise, and what does it save?")
        .exitOverride();
    const folder = (0, node_path_1.join)(__dirname, "commands");
    for (const file of (0, node_fs_1.readdirSync)(folder).filter((name) => name.endsWith(".js"))) {
        require((0, node_path_1.join)(folder, file)).register(program);
    }
    await program.parseAsync();
}
main().catch((error) => {
    if (error instanceof commander_1.CommanderError) {
        process.exitCode = error.exitCode === 0 ? 0 : 2;
    }
    else if (error instanceof errors_1.InputError) {
        console.error(`yardstick: ${error.message}`);
        process.exitCode = 2;
    }
    else {
        console.error(error);
        process.exitCode = 1;
    }
});

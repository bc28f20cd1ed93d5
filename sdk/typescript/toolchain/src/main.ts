// What the `tholepin` binary runs:
//
//   main.js build PLUGIN_DIR WIT_FILE WORK_DIR    writes WORK_DIR/plugin.wasm
//   main.js interpret PLUGIN_DIR WIT_FILE INTERPRETERS_DIR SOURCE_FILE
//                                                 writes the source, and prints its interpreter's name
//   main.js check PLUGIN_DIR                      checks the types
//   main.js codegen DEFINITION_FILE               prints the types of one kind
//
// A problem that the author can fix is printed without a stack trace.

import { readFile } from "node:fs/promises";

import type { Definition } from "./codegen.js";
import { Problem } from "./problem.js";

const [command, first, second, third, fourth] = process.argv.slice(2);
try {
  if (command === "build" && first && second && third) {
    const { build } = await import("./build.js");
    await build(first, await readFile(second, "utf8"), third);
  } else if (command === "interpret" && first && second && third && fourth) {
    const { interpret } = await import("./build.js");
    console.log(
      await interpret(first, await readFile(second, "utf8"), third, fourth),
    );
  } else if (command === "check" && first) {
    (await import("./build.js")).checkTypes(first);
  } else if (command === "codegen" && first) {
    const { codegen } = await import("./codegen.js");
    process.stdout.write(
      await codegen(JSON.parse(await readFile(first, "utf8")) as Definition),
    );
  } else {
    throw new Problem(
      "give one of build, interpret, check and codegen, with its arguments",
    );
  }
} catch (error) {
  if (!(error instanceof Problem)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}

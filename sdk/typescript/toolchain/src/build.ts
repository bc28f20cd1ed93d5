// From a plugin's folder to a component: bundle, check types, then start the engine on the bundle
// and freeze it. The quick steps come first, so a mistake shows at once.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

import { encodeStringsNatively } from "./bindings.js";
import { type Bundle, bundle } from "./bundle.js";
import { interpreterScript } from "./interpreter.js";
import { BUNDLE_FILE, locate } from "./locate.js";
import { Problem } from "./problem.js";

export async function build(
  dir: string,
  wit: string,
  workDir: string,
): Promise<void> {
  const bundled = await bundle(dir);
  checkTypes(dir);

  // Freezing is slow, and never gives the same bytes twice. An edit to a test needs neither.
  const module = join(workDir, "plugin.wasm");
  const stamp = join(workDir, "plugin.sha256");
  const inputs = createHash("sha256")
    .update(JSON.stringify([import.meta.url, wit, bundled.code]))
    .digest("hex");
  if (
    existsSync(module) &&
    existsSync(stamp) &&
    (await readFile(stamp, "utf8")) === inputs
  )
    return;

  await mkdir(workDir, { recursive: true });
  await rm(stamp, { force: true });
  await writeFile(
    module,
    await freeze(
      bundled,
      wit,
      "controller-with-webhooks",
      join(workDir, BUNDLE_FILE),
    ),
  );
  await writeFile(stamp, inputs);
}

/** Writes the plugin's source to `output`, and gives the name of an interpreter for it in the folder `kept`. */
export async function interpret(
  dir: string,
  wit: string,
  kept: string,
  output: string,
): Promise<string> {
  await writeFile(output, JSON.stringify(await bundle(dir, true)));
  const inputs = createHash("sha256").update(
    JSON.stringify([import.meta.url, wit]),
  );
  const name = `typescript-${inputs.digest("hex").slice(0, 32)}.wasm`;
  if (!existsSync(join(kept, name))) {
    const script = {
      code: await interpreterScript(),
      positions: { files: [], lines: "" },
    };
    const unfinished = join(kept, `${name}.${process.pid}`);
    await writeFile(
      unfinished,
      await freeze(
        script,
        wit,
        "interpreter",
        join(dirname(output), "interpreter.js"),
      ),
    );
    await rename(unfinished, join(kept, name));
  }
  return name;
}

/** With the plugin's own compiler if it has one, so that the build agrees with the editor. */
export function checkTypes(dir: string): void {
  if (!existsSync(join(dir, "tsconfig.json"))) return;
  const tsc = "node_modules/typescript/bin/tsc";
  const compiler = existsSync(join(dir, tsc))
    ? join(dir, tsc)
    : fileURLToPath(new URL(`../${tsc}`, import.meta.url));
  const result = spawnSync(
    process.execPath,
    [compiler, "--noEmit", "--pretty", "false"],
    { cwd: dir, encoding: "utf8" },
  );
  if (result.status !== 0) {
    const output =
      `${result.stdout}${result.stderr}`.trim() ||
      String(result.error ?? result.signal);
    // Terminals and editors make a link of `file:line:column`.
    throw new Problem(
      `${output.replace(/^(.+?)\((\d+),(\d+)\):/gm, "$1:$2:$3:")}\nFix these type errors, then build again.`,
    );
  }
}

async function freeze(
  { code, positions }: Bundle,
  wit: string,
  worldName: string,
  script: string,
): Promise<Uint8Array> {
  const { componentize } = await import("@bytecodealliance/componentize-js");
  await encodeStringsNatively();
  await writeFile(script, code);
  // The engine sees the current folder as its root, and names the script relative to it.
  process.chdir(dirname(script));
  try {
    const options = {
      sourcePath: basename(script),
      // Its types know only `witPath`, which fails on Node 20.
      witWorld: wit,
      worldName,
      // The sandbox has no wasi:http.
      disableFeatures: ["http" as const, "fetch-event" as const],
    };
    return (await componentize(options)).component;
  } catch (error) {
    const output = error instanceof Error ? error.message : String(error);
    const exception = /top-level script\s+\S*:\d+:\d+ (.*)/.exec(output)?.[1];
    if (exception === undefined)
      throw new Problem(`componentize-js failed: ${output}`);
    throw new Problem(
      `${exception}${locate(output, positions)}\n` +
        "Code at the top level of a file runs once, during the build, without Node.js or a host. Fix it, or move it into a handler.",
    );
  }
}

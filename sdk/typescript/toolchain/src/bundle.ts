// Joins a plugin, the SDK and their npm dependencies into one script that knows where each of its
// lines came from.

import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

import { eachMapping, TraceMap } from "@jridgewell/trace-mapping";
import * as esbuild from "esbuild";

import { hostModules } from "./interpreter.js";
import { BUNDLE_FILE, type Positions } from "./locate.js";
import { Problem } from "./problem.js";

export interface Bundle {
  code: string;
  positions: Positions;
}

const GLUE = "tholepin-entry.js";
const EXPORTS = `export const describe = guest.describe, reconcile = guest.reconcile;
    export const admission = guest.admission, conversion = guest.conversion;`;
const TOOLS =
  /(^|\/)(\.tholepin\/|node_modules\/@tholepin\/sdk\/|toolchain\/dist\/|tholepin-entry\.js$|host:tholepin:)/;

/** For an interpreter, the script has no imports or exports. */
export async function bundle(
  dir: string,
  isInterpreted = false,
): Promise<Bundle> {
  const entry = await entryOf(dir);
  // The SDK comes first: it fits the globals before the author's code runs.
  const glue = `
    import { serve } from "@tholepin/sdk/guest";
    import { locate } from ${JSON.stringify(fileURLToPath(new URL("locate.js", import.meta.url)))};
    import plugin from ${JSON.stringify(resolve(dir, entry))};
    const guest = serve(plugin, (stack) => locate(stack, JSON.parse(tholepinPositions())));
    ${isInterpreted ? "tholepinServe(guest);" : EXPORTS}`;

  const { outputFiles } = await esbuild
    .build({
      absWorkingDir: dir,
      stdin: { contents: glue, resolveDir: dir, sourcefile: GLUE },
      outfile: BUNDLE_FILE,
      write: false,
      bundle: true,
      format: "esm",
      target: "es2024",
      // The engine has the web's APIs and not Node's, so a package's browser variant is the one that works.
      platform: "browser",
      define: { "process.env.NODE_ENV": '"production"' },
      ...(isInterpreted
        ? { plugins: [hostModules] }
        : { external: ["tholepin:*"] }),
      loader: { ".yaml": "text", ".yml": "text" },
      sourcemap: "external",
      sourcesContent: false,
      logLevel: "silent",
    })
    .catch(async (error: unknown) => {
      if (!(error instanceof Error && "errors" in error)) throw error;
      const messages = (error as esbuild.BuildFailure).errors.map((message) =>
        explain(message, entry),
      );
      throw new Problem(
        (await esbuild.formatMessages(messages, { kind: "error" }))
          .join("")
          .trim(),
      );
    });

  const output = (ending: string): string =>
    outputFiles.find((file) => file.path.endsWith(ending))?.text ?? "";
  const positions = positionsOf(output(".map"));
  // At the end, it moves no line; as text, it costs nothing until a crash.
  const table = `function tholepinPositions() { return ${JSON.stringify(JSON.stringify(positions))}; }\n`;
  return { code: output(".js") + table, positions };
}

async function entryOf(dir: string): Promise<string> {
  const text = new TextDecoder().decode(
    await readFile(join(dir, "package.json")),
  );
  const { main = "src/index.ts" } = JSON.parse(text) as { main?: string };
  if (!existsSync(resolve(dir, main))) {
    throw new Problem(
      `${main} does not exist: set "main" in package.json to the file whose default export is the plugin`,
    );
  }
  return main;
}

/** Replaces esbuild's advice where it is about esbuild's options, which are not the author's to set. */
function explain(
  message: esbuild.Message,
  entry: string,
): esbuild.PartialMessage {
  const { text, location } = message;
  const missing = /^Could not resolve "(.*)"$/.exec(text)?.[1];
  const isNative = text.startsWith('No loader is configured for ".node"');

  if (missing === "@tholepin/sdk/guest") {
    return {
      text: 'the SDK is not installed: add "@tholepin/sdk": "file:.tholepin/sdk" to the dependencies in package.json',
    };
  }
  if (location?.file === GLUE && text.endsWith('for import "default"')) {
    return {
      text: `${entry} has no default export: write \`export default plugin({ controllers: [...] })\``,
    };
  }
  if (isNative || (missing !== undefined && isBuiltin(missing))) {
    const dependency = /.*node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(
      location?.file ?? "",
    )?.[1];
    const advice = dependency
      ? `The package ${dependency} needs Node.js: replace it with one that also runs in a browser.`
      : "Read the cluster with snapshot.get, call services with snapshot.fetch, take settings from snapshot.config and import YAML or JSON files directly. URL, TextEncoder and crypto are globals.";
    return {
      text: `${missing ?? "a native addon"} cannot work in the sandbox, which has no Node.js, files, sockets or environment`,
      location,
      notes: [{ text: advice }],
    };
  }
  if (missing !== undefined) {
    const advice = /^[./]/.test(missing)
      ? "Check the path."
      : "Add its package with `npm install`.";
    return { text, location, notes: [{ text: advice }] };
  }
  return message;
}

function positionsOf(sourceMap: string): Positions {
  const files = new Map<string, number>();
  const rows: number[][] = [];
  eachMapping(
    new TraceMap(sourceMap),
    ({ generatedLine, generatedColumn, source, originalLine }) => {
      if (source === null || TOOLS.test(source)) return;
      const file = files.get(source) ?? files.size;
      files.set(source, file);
      const row = (rows[generatedLine - 1] ??= []);
      if (row.at(-2) !== file || row.at(-1) !== originalLine)
        row.push(generatedColumn, file, originalLine);
    },
  );
  return {
    files: [...files.keys()],
    lines: Array.from(rows, (row?: number[]) => row?.join(",") ?? "").join(";"),
  };
}

// Turns the engine's stack traces into the author's files and lines. It runs in the build, for an
// exception in top-level code, and inside the module, for one in a call.

export const BUNDLE_FILE = "plugin.js";

/** A source map, cut down to lines. The SDK's own files are not in it. */
export interface Positions {
  files: string[];
  /** For each line of the bundle, split by `;`: triples of column, file and line, split by `,`. */
  lines: string;
}

const MOST_FRAMES = 10;

/** Text to follow an error's message: the innermost place in the author's code, then the stack. */
export function locate(stack: string, { files, lines }: Positions): string {
  const rows = lines.split(";");
  const frames: { name: string; place: string }[] = [];
  for (const [, name = "", line, column] of stack.matchAll(
    /^\s*(.*)@.*plugin\.js:(\d+):(\d+)$/gm,
  )) {
    const row = rows[Number(line) - 1];
    if (!row) continue;
    const numbers = row.split(",").map(Number);
    let at = 0;
    while ((numbers[at + 3] ?? Infinity) < Number(column)) at += 3;
    frames.push({
      name,
      place: `${files[numbers[at + 1] ?? 0]}:${numbers[at + 2]}`,
    });
  }

  const own =
    frames.find(({ place }) => !place.includes("node_modules/")) ?? frames[0];
  if (!own) return "";
  const trace = frames
    .slice(0, MOST_FRAMES)
    .map(
      ({ name, place }) => `\n    at ${name ? `${name} (${place})` : place}`,
    );
  return ` (${own.place})${frames.length > 1 ? trace.join("") : ""}`;
}

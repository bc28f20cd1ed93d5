// JSON that loses nothing. An integer that a `number` cannot hold is a `bigint`, both ways, and a
// value that `JSON.stringify` would silently blank (NaN, a Map, a promise) is an error.

/** Any JSON value. Integers past 2^53 are `bigint`. */
export type Json =
  null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

// 2^53 has 16 digits, so text without such a run needs no second look.
const LONG_DIGITS = /\d{16}/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const INTEGER = /^-?\d+$/;

/** Like `JSON.parse`, but an integer past 2^53 becomes a `bigint` and is not rounded. */
export function parseJson(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  if (!LONG_DIGITS.test(text)) return rounded;

  // Read it again with those integers in quotes. Where the two readings differ in type stands an
  // integer, which no string in the data can be mistaken for.
  const quoted = text.replace(STRING_OR_NUMBER, (token) =>
    token.length >= 16 &&
    INTEGER.test(token) &&
    !Number.isSafeInteger(Number(token))
      ? `"${token}"`
      : token,
  );
  return quoted === text ? rounded : restore(rounded, JSON.parse(quoted));
}

function restore(rounded: unknown, quoted: unknown): unknown {
  if (typeof rounded === "number" && typeof quoted === "string")
    return BigInt(quoted);
  if (isContainer(rounded) && isContainer(quoted)) {
    for (const key of Object.keys(rounded))
      rounded[key] = restore(rounded[key], quoted[key]);
  }
  return rounded;
}

/** Whether this is an object or an array. */
export function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

/** Like `JSON.stringify`, but writes a `bigint` as an integer and refuses what JSON cannot hold. */
export function stringifyJson(value: unknown): string {
  let bigints = 0;
  const text = JSON.stringify(value, (key, item: unknown) => {
    if (typeof item === "bigint") return bigints++;
    if (typeof item === "number" && !Number.isFinite(item))
      throw notJson(key, String(item));
    if (typeof item === "object") {
      if (item instanceof Map)
        throw notJson(key, "a Map: use Object.fromEntries");
      if (item instanceof Set) throw notJson(key, "a Set: use an array");
      if (item instanceof Promise) throw notJson(key, "a promise: await it");
    }
    return item;
  }) as string | undefined;
  if (text === undefined) throw notJson("", typeof value);
  if (bigints === 0) return text;

  let mark = "bigint#";
  while (text.includes(mark)) mark += "#";
  return JSON.stringify(value, (_, item: unknown) =>
    typeof item === "bigint" ? mark + item.toString() : item,
  ).replace(new RegExp(`"${mark}(-?\\d+)"`, "g"), "$1");
}

function notJson(key: string, what: string): TypeError {
  return new TypeError(
    `JSON cannot hold ${key ? `"${key}"` : "this value"}, which is ${what}`,
  );
}

// JSON that loses nothing. An integer that a `number` cannot hold is a `bigint`, both ways. A `1.0`
// that is read and passed on stays `1.0`. A value that `JSON.stringify` would silently blank (NaN, a
// Map, a promise) is an error.

/** Any JSON value. Integers past 2^53 are `bigint`. */
export type Json =
  null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

// 2^53 has 16 digits. Text that has neither of these needs no second look.
const LONG_DIGITS = /\d{16}/;
const POINT_ZERO = /\.0+\s*[,\]}]/;
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const INTEGER = /^-?\d+$/;
const WHOLE_FLOAT = /^-?\d+\.0+$/;

/** How whole floats were written, by the object or array that holds them: a `number` cannot tell. */
const spellings = new WeakMap<object, Map<string, string>>();

/** Like `JSON.parse`, but an integer past 2^53 becomes a `bigint` and is not rounded. */
export function parseJson(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  if (!LONG_DIGITS.test(text) && !POINT_ZERO.test(text)) return rounded;

  // Read it again with those numbers in quotes. Where the two readings differ in type stands such a
  // number, which no string in the data can be mistaken for.
  const quoted = text.replace(STRING_OR_NUMBER, (token) =>
    WHOLE_FLOAT.test(token) ||
    (INTEGER.test(token) && !Number.isSafeInteger(Number(token)))
      ? `"${token}"`
      : token,
  );
  if (quoted === text) return rounded;
  const root = { value: rounded };
  restore(root, { value: JSON.parse(quoted) as unknown });
  return root.value;
}

function restore(
  holder: Record<string, unknown>,
  quoted: Record<string, unknown>,
): void {
  for (const [key, value] of Object.entries(holder)) {
    const twin = quoted[key];
    if (isContainer(value) && isContainer(twin)) {
      restore(value, twin);
    } else if (typeof value === "number" && typeof twin === "string") {
      if (INTEGER.test(twin)) holder[key] = BigInt(twin);
      else
        spellings.set(
          holder,
          (spellings.get(holder) ?? new Map<string, string>()).set(key, twin),
        );
    }
  }
}

/** Whether this is an object or an array. */
export function isContainer(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}

/** Whether two parsed values are the same JSON, whatever the order of their keys. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (!isContainer(a) || !isContainer(b)) return a === b;
  const keys = Object.keys(a);
  return (
    Array.isArray(a) === Array.isArray(b) &&
    keys.length === Object.keys(b).length &&
    keys.every((key) => Object.hasOwn(b, key) && sameJson(a[key], b[key]))
  );
}

/** Like `JSON.stringify`, but writes a `bigint` as an integer and refuses what JSON cannot hold. */
export function stringifyJson(value: unknown): string {
  let literals = 0;
  const text = JSON.stringify(
    value,
    function (this: object, key, item: unknown) {
      if (typeof item === "string") return item;
      if (typeof item === "object") {
        if (item instanceof Map)
          throw notJson(key, "a Map: use Object.fromEntries");
        if (item instanceof Set) throw notJson(key, "a Set: use an array");
        if (item instanceof Promise) throw notJson(key, "a promise: await it");
        return item;
      }
      if (typeof item === "number" && !Number.isFinite(item))
        throw notJson(key, String(item));
      return literal(this, key, item) === undefined ? item : literals++;
    },
  ) as string | undefined;
  if (text === undefined) throw notJson("", typeof value);
  if (literals === 0) return text;

  let mark = "number#";
  while (text.includes(mark)) mark += "#";
  return JSON.stringify(value, function (this: object, key, item: unknown) {
    const digits = literal(this, key, item);
    return digits === undefined ? item : mark + digits;
  }).replace(new RegExp(`"${mark}([-\\d.]+)"`, "g"), "$1");
}

/** The digits of a number that `JSON.stringify` would refuse or write differently. */
function literal(
  holder: object,
  key: string,
  item: unknown,
): string | undefined {
  if (typeof item === "bigint") return item.toString();
  const spelling = spellings.get(holder)?.get(key);
  return spelling !== undefined && Number(spelling) === item
    ? spelling
    : undefined;
}

function notJson(key: string, what: string): TypeError {
  return new TypeError(
    `JSON cannot hold ${key ? `"${key}"` : "this value"}, which is ${what}`,
  );
}

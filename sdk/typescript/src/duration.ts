// Lengths of time, as numbers or as Kubernetes writes them.

/** Milliseconds, or text such as `"500ms"`, `"30s"`, `"10m"` or `"1h30m"`. */
export type Duration = number | `${number}${string}`;

const UNITS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h)/g;

/** Whole milliseconds, rounded up so that a wait is never too short. A negative number is 0. */
export function milliseconds(duration: Duration): number {
  let total = typeof duration === "number" ? duration : NaN;
  if (
    typeof duration === "string" &&
    duration.length > 0 &&
    duration.replace(PART, "") === ""
  ) {
    total = 0;
    for (const [, amount, unit] of duration.matchAll(PART)) {
      total += Number(amount) * UNITS[unit as keyof typeof UNITS];
    }
  }
  if (!(total <= Number.MAX_SAFE_INTEGER)) {
    throw new RangeError(
      `"${duration}" is not a duration: give milliseconds, or text such as "30s" or "1h30m"`,
    );
  }
  return Math.max(0, Math.ceil(total));
}

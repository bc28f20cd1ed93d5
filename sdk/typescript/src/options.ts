// Options as the host takes them. Those at their default are left out, so that a plugin runs on
// every host that knows the options it really uses. Unknown ones are passed on for the host to refuse.

import { stringifyJson } from "./json.js";

const DEFAULTS = new Map<string, unknown>([
  ["strategy", "inPlace"],
  ["propagation", "Background"],
  ["patchType", "merge"],
  ["ifAbsent", "create"],
  ["onError", "stop"],
  ["cache", "full"],
]);

/** A copy without what is unset, false, an empty list or at its default. */
export function withoutDefaults(options: object): Record<string, unknown> {
  const given: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(options) as [string, unknown][]) {
    const unset =
      value === undefined ||
      value === false ||
      (Array.isArray(value) && value.length === 0);
    if (!unset && value !== DEFAULTS.get(name)) given[name] = value;
  }
  return given;
}

export function encodeOptions(options: object | undefined): string {
  return options ? stringifyJson(withoutDefaults(options)) : "{}";
}

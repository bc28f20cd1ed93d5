// Log lines, made of any values.

import { type HostEnvironment, isError, type Level } from "./host.js";
import { stringifyJson } from "./json.js";

/** Writes to the host's log, which adds the plugin's name and the object's. */
export type Log = Record<Level, (...values: unknown[]) => void>;

export function logTo(environment: Pick<HostEnvironment, "log">): Log {
  const at =
    (level: Level) =>
    (...values: unknown[]): void => {
      environment.log(level, values.map(show).join(" "));
    };
  return {
    debug: at("debug"),
    info: at("info"),
    warn: at("warn"),
    error: at("error"),
  };
}

/** A value as text for a person. It never throws. */
export function show(value: unknown): string {
  if (typeof value === "string") return value;
  if (value === undefined) return "undefined";
  if (typeof value === "number" || isError(value)) return value.toString();
  try {
    return stringifyJson(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

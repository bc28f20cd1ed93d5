// Types are erased at run time, so a generated kind carries the outline of its schema. An object
// that fits it has the types that the compiler assumed. Fields that it does not name pass.

import { isContainer } from "./json.js";

/** The part of an OpenAPI schema that decides a value's TypeScript type. */
export interface Schema {
  readonly type?:
    "object" | "array" | "string" | "integer" | "number" | "boolean";
  readonly nullable?: boolean;
  readonly enum?: readonly unknown[];
  readonly required?: readonly string[];
  readonly properties?: Readonly<Record<string, Schema>>;
  readonly additionalProperties?: Schema;
  readonly items?: Schema;
}

/** Says which field of `value` does not fit and how, or nothing if all do. */
export function misfit(
  schema: Schema,
  value: unknown,
  path = "",
): string | undefined {
  if (value === null && schema.nullable) return undefined;

  const actual = typeOf(value);
  if (
    schema.type &&
    schema.type !== actual &&
    !(schema.type === "number" && actual === "integer")
  ) {
    // Never the value itself: it may be a secret.
    return `${path}: expected ${schema.type}, found ${actual}`;
  }
  if (schema.enum && !schema.enum.includes(value)) {
    return `${path}: expected one of ${schema.enum.map(String).join(", ")}`;
  }
  if (!isContainer(value)) return undefined;

  const prefix = path && `${path}.`;
  const missing = schema.required?.find((name) => !Object.hasOwn(value, name));
  if (missing !== undefined) return `${prefix}${missing}: missing`;

  const isArray = actual === "array";
  for (const key of Object.keys(value)) {
    const inner = isArray ? schema.items : fieldSchema(schema, key);
    const problem =
      inner &&
      misfit(inner, value[key], isArray ? `${path}[${key}]` : prefix + key);
    if (problem) return problem;
  }
  return undefined;
}

function fieldSchema(
  { properties, additionalProperties }: Schema,
  name: string,
): Schema | undefined {
  return properties && Object.hasOwn(properties, name)
    ? properties[name]
    : additionalProperties;
}

function typeOf(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  return typeof value === "bigint" || Number.isInteger(value)
    ? "integer"
    : typeof value;
}

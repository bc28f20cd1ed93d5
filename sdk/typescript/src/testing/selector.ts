// Label selectors for the fake snapshot, with the meaning that Kubernetes gives them.

import type { LabelSelector, Selector } from "../kind.js";

type Requirement = NonNullable<LabelSelector["matchExpressions"]>[number];

export function selects(
  selector: Selector,
  labels: Record<string, string> = {},
): boolean {
  const requirements =
    typeof selector === "string" ? parse(selector) : expand(selector);
  return requirements.every(({ key, operator, values = [] }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    switch (operator) {
      case "In":
        return value !== undefined && values.includes(value);
      case "NotIn":
        return value === undefined || !values.includes(value);
      case "Exists":
        return value !== undefined;
      case "DoesNotExist":
        return value === undefined;
      default:
        throw new TypeError(
          `"${operator}" is not an operator: use In, NotIn, Exists or DoesNotExist`,
        );
    }
  });
}

function expand({
  matchLabels = {},
  matchExpressions = [],
}: LabelSelector): Requirement[] {
  const equal = Object.entries(matchLabels).map(([key, value]) => ({
    key,
    operator: "In",
    values: [value],
  }));
  return [...equal, ...matchExpressions];
}

function parse(text: string): Requirement[] {
  if (text.trim() === "") return [];
  // Commas inside parentheses separate values, not requirements.
  return text.split(/,(?![^(]*\))/).map((part) => {
    const term = part.trim();
    const [, not, bare] = /^(!?)\s*([\w./-]+)$/.exec(term) ?? [];
    if (bare) return { key: bare, operator: not ? "DoesNotExist" : "Exists" };

    const [, key, relation, values = ""] =
      /^([\w./-]+)\s*(==?|!=)\s*([\w.-]*)$/.exec(term) ??
      /^([\w./-]+)\s+(in|notin)\s*\((.*)\)$/.exec(term) ??
      [];
    if (!key)
      throw new SyntaxError(
        `"${text}" is not a label selector: write it as for kubectl -l`,
      );
    const operator = relation === "!=" || relation === "notin" ? "NotIn" : "In";
    return {
      key,
      operator,
      values: values.split(",").map((value) => value.trim()),
    };
  });
}

import assert from "node:assert/strict";
import { test } from "node:test";

import fc from "fast-check";

import { parseJson, stringifyJson } from "../src/index.js";

test("integers past 2^53 are bigints, and everything else is as JSON.parse gives it", () => {
  const text =
    '[9007199254740991,9007199254740993,-9223372036854775808,0.12345678901234568,1e+21,"9007199254740993"]';

  const value = parseJson(text);

  assert.deepEqual(value, [
    2 ** 53 - 1,
    2n ** 53n + 1n,
    -(2n ** 63n),
    0.12345678901234568,
    1e21,
    "9007199254740993",
  ]);
  assert.equal(stringifyJson(value), text);
});

test("a whole float keeps its point until it is changed", () => {
  const value = parseJson('{"a":1.0,"b":[2.00,3],"c":4.0}') as {
    a: number;
    c: number;
  };

  value.c += value.a;

  assert.equal(stringifyJson(value), '{"a":1.0,"b":[2.00,3],"c":5}');
});

test("any value survives a round trip, whatever its strings and keys look like", () => {
  const text = fc.oneof(
    fc.string(),
    fc.constantFrom(
      "number#1",
      'a"number##2',
      "\\",
      '":12345678901234567890',
      "$1",
      "__proto__",
    ),
  );
  const large = fc
    .bigInt(2n ** 53n, 2n ** 64n)
    .chain((n) => fc.constantFrom(n, -n));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(fc.constant(null), fc.boolean(), fc.integer(), large, text),
      fc.array(tie("value")),
      fc.dictionary(text, tie("value"), { noNullPrototype: true }),
    ),
  }));

  fc.assert(
    fc.property(value, (original) => {
      assert.deepEqual(parseJson(stringifyJson(original)), original);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test("a value that JSON would blank is refused by name", () => {
  assert.throws(
    () => stringifyJson({ replicas: NaN }),
    /"replicas", which is NaN/,
  );
  assert.throws(
    () => stringifyJson({ data: new Map() }),
    /"data", which is a Map/,
  );
  assert.throws(() => stringifyJson({ spec: Promise.resolve() }), /await it/);
  assert.throws(() => stringifyJson(undefined), /undefined/);
});

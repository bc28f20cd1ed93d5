import assert from "node:assert/strict";
import { test } from "node:test";

import { Mistakes } from "../src/mistakes.js";

const Pod = { apiVersion: "v1", kind: "Pod" };
const Secret = { apiVersion: "v1", kind: "Secret" };
const given = '{"metadata":{"name":"a"},"status":{}}';

function warningsOf(act: (mistakes: Mistakes) => void): string[] {
  const lines: string[] = [];
  const environment = {
    log: (_: string, line: string) => lines.push(line),
    now: () => 0,
    random: () => new Uint8Array(),
  };
  act(new Mistakes(Pod, { reads: [{ kind: Secret }] }, environment));
  return lines;
}

test("a returned object and a change in place say what to call", () => {
  const lines = warningsOf((mistakes) => {
    mistakes.checkEffects({}, given, { metadata: {}, status: { up: true } });
  });

  assert.match(
    lines.join("\n"),
    /returns: call plan.status.*\n.*saved: call plan.status.*\n.*saved: call plan.apply/,
  );
});

test("a change that is planned is no mistake", () => {
  const lines = warningsOf((mistakes) => {
    mistakes.noteUse("status");
    const object = { metadata: { name: "a" }, status: { up: true } };
    mistakes.checkEffects(undefined, given, object);
  });

  assert.deepEqual(lines, []);
});

test("an undeclared kind is named in the author's syntax", () => {
  const lines = warningsOf((mistakes) => {
    mistakes.noteUse("reads", Secret);
    mistakes.noteUse("writes", Pod);
    mistakes.noteUse("owns", Secret);
  });

  assert.equal(lines.length, 1);
  assert.match(lines.join(), /add `owns: \[Secret\]`/);
});

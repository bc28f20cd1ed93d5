import assert from "node:assert/strict";
import { test } from "node:test";

import { ConfigMap } from "../src/k8s.js";
import { fakeSnapshot } from "../src/testing/index.js";

const object = ConfigMap.of({
  metadata: { name: "parent", namespace: "home" },
});

test("a token is asked for in the object's namespace unless another is given", () => {
  const token = { token: "abc", expirationTimestamp: "2026-01-01T00:10:00Z" };
  const asked: unknown[] = [];
  const snapshot = fakeSnapshot(ConfigMap, {
    object,
    token(request) {
      asked.push(request);
      return request.namespace === "home" ? token : undefined;
    },
  });

  assert.deepEqual(snapshot.token("robot", { audiences: ["vault"] }), token);
  assert.equal(snapshot.token("robot", { namespace: "away" }), undefined);
  assert.deepEqual(asked, [
    { namespace: "home", name: "robot", audiences: ["vault"] },
    { namespace: "away", name: "robot" },
  ]);
});

test("an access review gives its status", () => {
  const snapshot = fakeSnapshot(ConfigMap, {
    object,
    reviewAccess: ({ user }) => ({ allowed: user === "jo" }),
  });

  assert.deepEqual(snapshot.reviewAccess({ user: "jo" }), { allowed: true });
  assert.deepEqual(snapshot.reviewAccess({ user: "al" }), { allowed: false });
});

test("an empty log is not an absent one", () => {
  const snapshot = fakeSnapshot(ConfigMap, {
    object,
    podLog: ({ name, tailLines = NaN }) =>
      name === "web" ? "\n".repeat(tailLines) : undefined,
  });

  assert.equal(snapshot.podLog("web")?.length, 100);
  assert.equal(snapshot.podLog("web", { tailLines: 0 }), "");
  assert.equal(snapshot.podLog("gone"), undefined);
});

test("a question that the test does not answer is an error, not an absence", () => {
  const snapshot = fakeSnapshot(ConfigMap, { object });

  assert.throws(() => snapshot.token("robot"), /a token function/);
  assert.throws(() => snapshot.reviewAccess({}), /a reviewAccess function/);
  assert.throws(() => snapshot.podLog("web"), /a podLog function/);
});

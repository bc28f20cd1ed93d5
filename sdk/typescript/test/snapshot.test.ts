import assert from "node:assert/strict";
import { test } from "node:test";

import type { ListOptions, Snapshot } from "../src/index.js";
import { ConfigMap, Pod } from "../src/k8s.js";
import {
  type FakeReply,
  type FakeRequest,
  fakeSnapshot,
} from "../src/testing/index.js";

const object = ConfigMap.of({
  metadata: { name: "parent", namespace: "home" },
});

function pod(
  namespace: string,
  name: string,
  labels: Record<string, string>,
  nodeName?: string,
): Pod {
  return Pod.of({
    metadata: { namespace, name, labels },
    spec: { nodeName, containers: [] },
  });
}

const pods = [
  pod("home", "c", {}),
  pod("home", "b", { app: "web", tier: "back" }, "n1"),
  pod("home", "a", { app: "web", tier: "front" }),
  pod("away", "a", { app: "db" }),
];

test("a list is narrowed by namespace, labels and fields, and ordered", () => {
  const snapshot = fakeSnapshot(ConfigMap, { object, objects: pods });
  const names = (options?: ListOptions): string =>
    snapshot
      .list(Pod, options)
      .map(({ metadata }) => metadata.name)
      .join("");

  assert.equal(names(), "abc");
  assert.equal(names({ allNamespaces: true }), "aabc");
  assert.equal(names({ namespace: "away" }), "a");
  assert.equal(names({ labels: "app=web, tier notin (front,side)" }), "b");
  assert.equal(names({ labels: "!app" }), "c");
  assert.equal(names({ labels: "tier!=back" }), "ac");
  assert.equal(
    names({
      labels: {
        matchLabels: { app: "web" },
        matchExpressions: [{ key: "tier", operator: "Exists" }],
      },
    }),
    "ab",
  );
  assert.equal(names({ fields: { "spec.nodeName": "n1" } }), "b");
  assert.throws(() => names({ labels: "app = = web" }), /not a label selector/);
});

test("a name is looked up in the object's namespace unless another is given", () => {
  const snapshot = fakeSnapshot(ConfigMap, { object, children: pods });

  assert.equal(snapshot.child(Pod, "a")?.metadata.namespace, "home");
  assert.equal(snapshot.child(Pod, "a", "away")?.metadata.namespace, "away");
  assert.equal(snapshot.get(Pod, "a")?.metadata.namespace, "home");
  assert.equal(snapshot.getLive(Pod, "b", "away"), undefined);
});

function answering(
  reply: FakeReply,
  requests: FakeRequest[] = [],
): Snapshot<ConfigMap> {
  return fakeSnapshot(ConfigMap, {
    object,
    fetch(request) {
      requests.push(request);
      return reply;
    },
  });
}

test("JSON goes to an endpoint and comes back exact", () => {
  const requests: FakeRequest[] = [];
  const json = { id: 2n ** 53n + 1n };

  const answer = answering({ json }, requests).fetchJson("cloud", "/items", {
    method: "post",
    query: { dry: true, page: undefined },
    json,
  });

  assert.deepEqual(answer, json);
  assert.deepEqual(requests, [
    {
      endpoint: "cloud",
      method: "POST",
      path: "/items",
      query: [["dry", "true"]],
      headers: [["content-type", "application/json"]],
      body: '{"id":9007199254740993}',
    },
  ]);
});

test("no reply, a refusal and a body that is not JSON are transient failures", () => {
  const ask = (reply: FakeReply) => () =>
    answering(reply).fetchJson("cloud", "/items");

  assert.throws(ask({ error: "connection refused" }), {
    name: "Transient",
    message: "GET /items on cloud: connection refused",
  });
  assert.throws(
    ask({ status: 429, headers: { "Retry-After": "7" }, body: "slow down\n" }),
    {
      name: "Transient",
      message: "GET /items on cloud answered 429: slow down",
      retryAfter: 7000,
    },
  );
  assert.throws(ask({ body: "<html>" }), {
    name: "Transient",
    message: /not JSON/,
  });
});

test("a URL is sent whole, and a failure shows only its origin", () => {
  const requests: FakeRequest[] = [];
  const url = "https://a.example.com/hook/secret?x=1";

  assert.throws(
    () => answering({ status: 500 }, requests).fetchJson("hooks", new URL(url)),
    {
      message: "GET https://a.example.com on hooks answered 500",
    },
  );
  assert.equal(requests[0]?.url, url);
  assert.equal(requests[0].path, "/hook/secret");
});

test("failed writes are listed", () => {
  const failedWrites = [
    {
      ...Pod.ref("a", "home"),
      action: "evict",
      reason: "WriteFailed",
      message: "budget",
      code: 429,
    },
  ];

  assert.deepEqual(fakeSnapshot(ConfigMap, { object }).failedWrites, []);
  assert.deepEqual(
    fakeSnapshot(ConfigMap, { object, failedWrites }).failedWrites,
    failedWrites,
  );
});

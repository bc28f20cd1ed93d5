import assert from "node:assert/strict";
import { test } from "node:test";

import fc from "fast-check";

import type { Duration } from "../src/index.js";
import { ConfigMap, Deployment, Pod } from "../src/k8s.js";
import { FakePlan, fakeSnapshot } from "../src/testing/index.js";

test("an action copies its object and leaves out defaults", () => {
  const plan = new FakePlan();
  const wanted = ConfigMap.of({ metadata: { name: "a" }, data: undefined });

  plan.child(wanted, { strategy: "inPlace", adopt: false });
  wanted.data = { later: "edit" };
  plan.delete(wanted, { propagation: "Background", onError: "continue" });

  assert.deepEqual(plan.actions, [
    {
      child: {
        object: {
          apiVersion: "v1",
          kind: "ConfigMap",
          metadata: { name: "a" },
        },
      },
    },
    {
      delete: {
        apiVersion: "v1",
        kind: "ConfigMap",
        name: "a",
        onError: "continue",
      },
    },
  ]);
});

test("durations are milliseconds or text, and a past time is now", () => {
  const plan = new FakePlan();

  for (const delay of [0.2, -5, "1h30m", "1.5s", "20ms"] satisfies Duration[])
    plan.requeueAfter(delay);

  assert.deepEqual(plan.all("requeueAfter"), [1, 0, 5_400_000, 1500, 20]);
  for (const delay of [NaN, Infinity, "5 minutes", "30"] satisfies Duration[]) {
    assert.throws(() => plan.requeueAfter(delay), /is not a duration/);
  }
});

test("a misspelt field or option of a built-in kind does not compile", () => {
  const plan = new FakePlan<Deployment>();

  // @ts-expect-error: replicas
  plan.apply(Deployment.partial({ spec: { replica: 1 } }));
  // @ts-expect-error: image
  plan.child(Pod.of({ spec: { containers: [{ name: "a", imag: "b" }] } }));
  // @ts-expect-error: readyReplicas
  plan.status({ readyReplica: 1 });
  // @ts-expect-error: propagation
  plan.prune(Pod, { propogation: "Orphan" });

  // Where no compiler has looked, the option reaches the host, which refuses it.
  assert.equal(plan.all("prune")[0]?.propogation, "Orphan");
});

test("a roll never takes a ready child down while another is down, and never stalls", () => {
  const member = fc.option(
    fc.record({
      outdated: fc.boolean(),
      ready: fc.boolean(),
      terminating: fc.boolean(),
    }),
  );
  const pod = (index: number, image: string): Pod =>
    Pod.of({
      metadata: { name: `web-${index}` },
      spec: { containers: [{ name: "web", image }] },
    });

  const holds = fc.property(fc.array(member, { maxLength: 4 }), (members) => {
    const children = members.flatMap((state, index) => {
      if (!state) return [];
      const child = pod(index, state.outdated ? "old" : "new");
      const deletionTimestamp = state.terminating
        ? "2026-01-01T00:00:00Z"
        : undefined;
      return {
        ...child,
        metadata: { ...child.metadata, deletionTimestamp },
        status: { phase: state.ready ? "Running" : "Pending" },
      };
    });
    const snapshot = fakeSnapshot(ConfigMap, {
      object: ConfigMap.of({ metadata: { name: "web" } }),
      children,
    });
    const plan = new FakePlan();

    const wanted = members.map((_, index) => pod(index, "new"));
    const done = plan.roll(
      snapshot,
      wanted,
      (child) => child.status?.phase === "Running",
    );

    const kept = plan.all("keep").map(({ name }) => name);
    const replaced = members.filter(
      (state, index) => state?.outdated && !kept.includes(`web-${index}`),
    );
    const steady = members.every((state) => state?.ready && !state.terminating);
    const mayGo = members.filter(
      (state) => state?.outdated && (steady || !state.ready),
    );
    assert.deepEqual(replaced, mayGo.slice(0, 1));
    assert.equal(plan.children(Pod).length + kept.length, members.length);
    assert.equal(
      kept.length + replaced.length,
      members.filter((state) => state?.outdated).length,
    );
    assert.equal(done, steady && replaced.length === 0);
  });
  fc.assert(holds, { seed: 1, numRuns: 500 });
});

test("a grace period of 0 is sent, and a child can go on after a refusal", () => {
  const plan = new FakePlan();
  const object = ConfigMap.of({ metadata: { name: "a" } });

  plan.evict(Pod.ref("a"), { gracePeriodSeconds: 0, onError: "stop" });
  plan.delete(Pod.ref("b"), { gracePeriodSeconds: 0 });
  plan.child(object, { onError: "continue" });
  plan.create(object, { onError: "continue" });

  assert.deepEqual(plan.actions, [
    { evict: { ...Pod.ref("a"), gracePeriodSeconds: 0 } },
    { delete: { ...Pod.ref("b"), gracePeriodSeconds: 0 } },
    { child: { object, onError: "continue" } },
    { create: { object, onError: "continue" } },
  ]);
});

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  type Controller,
  controller,
  kind,
  type KindPattern,
  pattern,
  plugin,
  type Untyped,
} from "../src/index.js";
import { ConfigMap } from "../src/k8s.js";
import {
  FakePlan,
  fakeSnapshot,
  manifest,
  reconcile,
} from "../src/testing/index.js";

function thing(apiVersion: string, name: string): Untyped {
  return kind(apiVersion, name).of({ metadata: { name: "a" }, spec: {} });
}

test("a pattern is declared by its group, the core group included", () => {
  const declared = controller(pattern("*"), {
    cache: "metadata",
    owns: [pattern("*.example.org")],
    reads: [{ kind: pattern("", "Secret"), cache: "none" }],
    writes: [{ kind: pattern("batch"), verbs: ["delete"] }],
    reconcile: (object, _, plan) => plan.delete(object),
  });

  assert.deepEqual(manifest(plugin({ controllers: [declared] })).controllers, [
    {
      for: { group: "*", kind: "*", cache: "metadata" },
      owns: [{ group: "*.example.org", kind: "*" }],
      reads: [{ group: "", kind: "Secret", cache: "none" }],
      writes: [{ group: "batch", kind: "*", verbs: ["delete"] }],
    },
  ]);
});

test("children and prune take a pattern, and a read by name does not", () => {
  const snapshot = fakeSnapshot(pattern("*"), {
    object: thing("v1", "Parent"),
    children: [
      thing("v1", "Secret"),
      thing("v1", "Event"),
      thing("example.org/v1", "Bare"),
      thing("a.example.org/v1", "Gizmo"),
      thing("a.example.org/v1", "Gadget"),
    ],
  });
  const kinds = (wanted: KindPattern): string =>
    snapshot
      .children(wanted)
      .map(({ kind }) => kind)
      .join();
  const plan = new FakePlan();

  plan.prune(pattern("*"), { propagation: "Orphan" });

  assert.equal(kinds(pattern("*")), "Gadget,Gizmo,Bare,Secret");
  assert.equal(kinds(pattern("*.example.org")), "Gadget,Gizmo");
  assert.equal(kinds(pattern("example.org")), "Bare");
  assert.equal(kinds(pattern("*", "Gizmo")), "Gizmo");
  assert.equal(kinds(pattern("")), "Secret");
  assert.deepEqual(plan.actions, [
    { prune: { group: "*", kind: "*", propagation: "Orphan" } },
  ]);
  // @ts-expect-error: a pattern is not one kind
  assert.throws(() => snapshot.get(pattern("*"), "a"), TypeError);
});

test("a kind belongs to the controller that names it, or else to the first pattern", async () => {
  const says = (
    word: string,
    watched: KindPattern | typeof ConfigMap,
  ): Controller =>
    controller(watched, { reconcile: (_object, _, plan) => plan.retry(word) });
  const tested = plugin({
    controllers: [
      says("core", pattern("")),
      says("any", pattern("*")),
      says("named", ConfigMap),
    ],
  });
  const chosen = async (object: Untyped): Promise<string> =>
    (await reconcile(tested, { object })).plan.all("retry").join();

  assert.equal(await chosen(thing("v1", "ConfigMap")), "named");
  assert.equal(await chosen(thing("v1", "Secret")), "core");
  assert.equal(await chosen(thing("apps/v1", "Deployment")), "any");
  await assert.rejects(
    chosen(thing("coordination.k8s.io/v1", "Lease")),
    /no controller/,
  );
  await assert.rejects(reconcile(tested), /no singleton/);
});

test("with the metadata cache, an object has no body and need not fit its schema", async () => {
  const Pool = kind("example.com/v1", "Pool", { required: ["spec"] });
  const pools = controller(Pool, {
    cache: "metadata",
    previous: true,
    reconcile: (pool, { previous = {} }, plan) =>
      plan.status({ now: Object.keys(pool), before: Object.keys(previous) }),
  });
  const object = thing("example.com/v1", "Pool");

  const { plan } = await reconcile(plugin({ controllers: [pools] }), {
    object,
    previous: object,
  });

  const fields = ["apiVersion", "kind", "metadata"];
  assert.deepEqual(plan.all("status"), [{ now: fields, before: fields }]);
});

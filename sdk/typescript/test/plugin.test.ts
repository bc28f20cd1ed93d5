import assert from "node:assert/strict";
import { test } from "node:test";

import {
  type ConfigSchema,
  controller,
  type Handler,
  kind,
  Permanent,
  plugin,
  singleton,
  type State,
} from "../src/index.js";
import { ConfigMap, Deployment, Pod, Secret } from "../src/k8s.js";
import { manifest, reconcile } from "../src/testing/index.js";

const object = ConfigMap.of({ metadata: { name: "a" } });

function says(word: string): Handler<ConfigMap> {
  return (_object, _snapshot, plan) => plan.retry(word);
}

async function handlersByState(
  options: Parameters<typeof controller<ConfigMap>>[1],
): Promise<string[]> {
  const tested = plugin({ controllers: [controller(ConfigMap, options)] });
  const states: State[] = ["live", "deleting", "unselected", "gone"];
  const outcomes = await Promise.all(
    states.map((state) => reconcile(tested, { object, state })),
  );
  return outcomes.map(({ plan }) => plan.all("retry").join());
}

test("each state goes to its handler, and reconcile sees only live objects", async () => {
  const [reconcile, cleanup, tombstone] = [
    says("reconcile"),
    says("cleanup"),
    says("tombstone"),
  ];

  assert.deepEqual(await handlersByState({ reconcile, cleanup, tombstone }), [
    "reconcile",
    "cleanup",
    "cleanup",
    "tombstone",
  ]);
  assert.deepEqual(await handlersByState({ reconcile, tombstone }), [
    "reconcile",
    "",
    "tombstone",
    "tombstone",
  ]);
  assert.deepEqual(await handlersByState({ reconcile }), [
    "reconcile",
    "",
    "",
    "",
  ]);
  assert.throws(() => controller(ConfigMap, {}), /has no handler/);
});

test("the manifest has what was declared and no defaults", () => {
  const declared = controller(ConfigMap, {
    labels: "app=web",
    triggers: [],
    owns: [Deployment],
    reads: [{ kind: Secret, optional: false, cache: "metadata" }],
    writes: [{ kind: Pod, verbs: ["apply"], cache: "full" }],
    previous: false,
    resync: 1500,
    cleanup: says("cleanup"),
  });

  assert.deepEqual(
    manifest(plugin({ endpoints: ["cloud"], controllers: [declared] })),
    {
      endpoints: [{ name: "cloud" }],
      controllers: [
        {
          for: { apiVersion: "v1", kind: "ConfigMap", labels: "app=web" },
          owns: [{ apiVersion: "apps/v1", kind: "Deployment" }],
          reads: [{ apiVersion: "v1", kind: "Secret", cache: "metadata" }],
          writes: [{ apiVersion: "v1", kind: "Pod" }],
          finalizer: true,
          resync: "1500ms",
        },
      ],
    },
  );
});

test("a config that a Standard Schema refuses names each field", () => {
  const issues = [
    { path: ["pools", { key: 0 }], message: "too small" },
    { message: "unknown key" },
  ];
  const config: ConfigSchema<never> = {
    "~standard": { version: 1, vendor: "test", validate: () => ({ issues }) },
  };

  assert.throws(() => manifest(plugin({ config, controllers: [] })), {
    name: "Permanent",
    message: "config.pools.0: too small; config: unknown key",
  });
});

test("an object that does not fit its schema is a permanent failure that names the field", async () => {
  const Pool = kind("example.com/v1", "Pool", {
    required: ["spec"],
    properties: {
      spec: {
        type: "object",
        properties: {
          sizes: { type: "array", items: { type: "integer" } },
          tier: { type: "string", enum: ["gold"], nullable: true },
          tags: { type: "object", additionalProperties: { type: "string" } },
        },
      },
    },
  });
  const tested = plugin({
    controllers: [
      controller(Pool, { reconcile: (pool, _, plan) => plan.apply(pool) }),
    ],
  });
  const run = (spec: unknown) =>
    reconcile(tested, {
      object: Pool.of({ metadata: { name: "p", namespace: "n" }, spec }),
    });

  const fitting = {
    sizes: [1, 2n ** 60n],
    tier: null,
    constructor: "unknown to the schema",
  };
  assert.deepEqual((await run(fitting)).plan.applied(Pool)[0]?.spec, fitting);
  for (const [spec, problem] of [
    [undefined, "spec: missing"],
    [{ sizes: [1, 1.5] }, "spec.sizes[1]: expected integer, found number"],
    [{ tier: "tin" }, "spec.tier: expected one of gold"],
    [{ tags: { a: true } }, "spec.tags.a: expected string, found boolean"],
  ]) {
    await assert.rejects(
      run(spec),
      new Permanent(
        `Pool n/p does not fit the plugin's types: ${problem as string}`,
        { reason: "InvalidObject" },
      ),
    );
  }
});

test("a singleton has no kind in the manifest, and runs without an object", async () => {
  const specialVerbs = [{ verb: "escalate", resource: "roles" }];
  const tested = plugin({
    config: (given: unknown) => given as { namespace: string },
    controllers: [
      singleton<{ namespace: string }>({
        writes: [{ kind: Pod, verbs: ["evict"], subresources: ["resize"] }],
        questions: { tokens: [], accessReviews: false, podLogs: true },
        specialVerbs,
        reconcile: ({ config }, plan) =>
          plan.evict(Pod.ref("a", config.namespace)),
      }),
    ],
  });

  const { plan } = await reconcile(tested, { config: { namespace: "n" } });

  assert.deepEqual(plan.actions, [{ evict: Pod.ref("a", "n") }]);
  assert.deepEqual(manifest(tested).controllers, [
    {
      writes: [
        {
          apiVersion: "v1",
          kind: "Pod",
          verbs: ["evict"],
          subresources: ["resize"],
        },
      ],
      questions: { podLogs: true },
      specialVerbs,
    },
  ]);
});

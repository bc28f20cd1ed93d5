import assert from "node:assert/strict";
import { test } from "node:test";

import {
  type AdmissionHandler,
  controller,
  conversion,
  kind,
  type KubernetesObject,
  mutating,
  Permanent,
  plugin,
  validating,
  type Webhook,
  type WebhookOptions,
} from "../src/index.js";
import { parseJson, stringifyJson } from "../src/json.js";
import { ConfigMap, Namespace, Pod } from "../src/k8s.js";
import { admit, type GivenRequest, manifest } from "../src/testing/index.js";
import { FakeHost } from "../src/testing/snapshot.js";

interface Old extends KubernetesObject {
  spec: { size: number };
}
interface New extends KubernetesObject {
  spec: { sizes: number[] };
}
const Old = kind<Old>("example.com/v1", "Box", {
  properties: { spec: { properties: { size: { type: "integer" } } } },
});
const New = kind<New>("example.com/v2", "Box");

const upgrade = conversion(Old, New, ({ spec }, config: { more: number }) => ({
  spec: { sizes: [spec.size, config.more] },
}));

const metadata = {
  generateName: "web-",
  namespace: "default",
  labels: { a: "1", b: "2" },
};
const container = { name: "app", alsoNew: [2n ** 60n] };
const spec = { fromTheFuture: 1, containers: [container] };
const pod = Pod.of({ metadata, spec });

const idle = (): void => {};
const called: AdmissionHandler<Pod> = (_pod, _request, verdict) =>
  verdict.warn("called");

/** What the host gets from a webhook for `pod`. */
async function answer(webhook: Webhook, request = {}): Promise<unknown> {
  const host = new FakeHost({ object: pod });
  host.object = () => stringifyJson(pod);
  const sent = {
    operation: "CREATE",
    dryRun: false,
    user: { username: "jo" },
    ...request,
  };
  return parseJson(
    await webhook.call(stringifyJson(sent), host, host, () => ({})),
  );
}

test("a plugin without webhooks does not mention them", () => {
  const controllers = [controller(Pod, { reconcile: idle })];

  assert.deepEqual(Object.keys(manifest(plugin({ controllers }))), [
    "controllers",
  ]);
});

test("webhooks are declared in order, from the config, and need no controller", () => {
  const declaring = plugin({
    config: (given: unknown) => given as { group: string; more: number },
    admission: ({ group }) => [
      validating(Old.inGroup(group), {
        operations: ["DELETE"],
        subresources: ["status"],
        labels: "app=web",
        namespaceSelector: { matchLabels: { team: "blue" } },
        reads: [ConfigMap, { kind: Namespace, cache: "metadata" }],
        admit: idle,
      }),
      mutating(Pod, { admit: idle }),
    ],
    conversions: [upgrade],
  });

  assert.deepEqual(manifest(declaring, { group: "a.io" }), {
    admission: [
      {
        type: "validating",
        for: { apiVersion: "a.io/v1", kind: "Box", labels: "app=web" },
        operations: ["DELETE"],
        subresources: ["status"],
        namespaceSelector: { matchLabels: { team: "blue" } },
        reads: [
          { apiVersion: "v1", kind: "ConfigMap" },
          { apiVersion: "v1", kind: "Namespace", cache: "metadata" },
        ],
      },
      { type: "mutating", for: { apiVersion: "v1", kind: "Pod" } },
    ],
    conversions: [
      { kind: "Box", from: "example.com/v1", to: "example.com/v2" },
    ],
  });
});

test("a mutation keeps the fields that the types lack", async () => {
  const inject = mutating(Pod, {
    admit({ spec }) {
      spec?.containers.unshift({ name: "sidecar" });
    },
  });

  assert.deepEqual(await answer(inject), {
    after: {
      ...pod,
      spec: { ...spec, containers: [{ name: "sidecar" }, container] },
    },
  });
});

test("setting equal values, or undefined for an absent field, is no change", async () => {
  const same = mutating(Pod, {
    admit({ metadata }) {
      metadata.labels = { b: "2", a: "1" };
      metadata.annotations = undefined;
    },
  });

  assert.deepEqual(await answer(same), {});
});

test("a removed field, and a list in place of an object, are changes", async () => {
  const replacements: Record<string, string>[] = [
    { a: "1" },
    { a: "1", c: "2" },
  ];
  for (const labels of [...replacements, undefined]) {
    const relabel = mutating(Pod, {
      admit({ metadata }) {
        metadata.labels = labels;
      },
    });
    assert.ok("after" in ((await answer(relabel)) as object));
  }
  const Thing = kind("example.com/v1", "Thing");
  const retype = mutating(Thing, {
    admit(thing) {
      thing.spec = [];
    },
  });
  const { changed } = await admit(plugin({ admission: [retype] }), {
    object: Thing.of({ spec: {} }),
  });
  assert.ok(changed);
});

test("neither a validation nor a denied mutation sends its changes", async () => {
  const relabel: AdmissionHandler<Pod> = ({ metadata }, request, verdict) => {
    metadata.labels = {};
    if (!request.dryRun) return;
    verdict.deny("is wrong", { field: "spec.x" });
    verdict.deny("no");
  };

  assert.deepEqual(await answer(validating(Pod, { admit: relabel })), {});
  assert.deepEqual(
    await answer(mutating(Pod, { admit: relabel }), { dryRun: true }),
    {
      denials: [{ message: "is wrong", field: "spec.x" }, { message: "no" }],
    },
  );
});

test("a request may have fields that the SDK does not know", async () => {
  assert.deepEqual(
    await answer(validating(Pod, { admit: called }), { later: 1 }),
    { warnings: ["called"] },
  );
});

test("a webhook sees the request, the stored object, the config and its reads", async () => {
  const reporting = plugin({
    config: (given: unknown) => given as { a: number },
    admission: [
      validating<Old, { a: number }>(Old, {
        subresources: ["status"],
        reads: [ConfigMap],
        admit(box, request, verdict) {
          const { operation, subresource, user, previous, config } = request;
          verdict.warn([operation, subresource, user.groups].join(" "));
          verdict.warn(
            [previous?.spec.size, box.spec.size, config.a].join(" "),
          );
          verdict.warn(
            request
              .list(ConfigMap)
              .map((map) => map.metadata.name)
              .join(),
          );
        },
      }),
    ],
  });

  const { warnings } = await admit(reporting, {
    object: Old.of({ metadata, spec: { size: 2 } }),
    previous: Old.of({ metadata, spec: { size: 1 } }),
    subresource: "status",
    user: { groups: ["dev"] },
    objects: ["default", "x"].map((name) =>
      ConfigMap.of({ metadata: { name, namespace: name } }),
    ),
    config: { a: 3 },
  });

  assert.deepEqual(warnings, ["UPDATE status dev", "1 2 3", "default"]);
});

test("the fake validates what the mutation made", async () => {
  const admission = [
    validating(Pod, {
      admit: ({ metadata }, _, verdict) =>
        verdict.deny(metadata.labels?.a ?? ""),
    }),
    mutating(Pod, {
      admit({ metadata }) {
        metadata.labels = { a: "changed" };
      },
    }),
  ];

  const outcome = await admit(plugin({ admission }), { object: pod });

  assert.deepEqual(outcome.denials, [{ message: "changed" }]);
  assert.deepEqual([outcome.allowed, outcome.changed], [false, true]);
  assert.deepEqual(outcome.object.metadata?.labels, { a: "changed" });
  assert.equal(pod.metadata?.labels?.a, "1");
});

test("the fake calls only a webhook that selects the request", async () => {
  const objects = [
    Namespace.of({ metadata: { name: "default", labels: { team: "blue" } } }),
  ];
  const previous = Pod.of({ metadata: { labels: { c: "" } } });
  const cases: [
    Partial<WebhookOptions<Pod>>,
    Partial<GivenRequest<Pod>>,
    boolean,
  ][] = [
    [{}, {}, true],
    [{}, { operation: "DELETE" }, false],
    [{ operations: ["DELETE"] }, { operation: "DELETE" }, true],
    [{}, { subresource: "status" }, false],
    [{ labels: "a=1" }, {}, true],
    [{ labels: "c" }, {}, false],
    [{ labels: "c" }, { previous }, true],
    [{ namespaceSelector: "team=blue" }, {}, true],
    [{ namespaceSelector: "team=red" }, {}, false],
  ];
  for (const [options, request, reached] of cases) {
    const admission = [validating(Pod, { ...options, admit: called })];

    const { warnings } = await admit(plugin({ admission }), {
      object: pod,
      objects,
      ...request,
    });

    assert.equal(
      warnings.length > 0,
      reached,
      stringifyJson([options, request]),
    );
  }
});

test("the fake refuses what would pass unnoticed", async () => {
  const selecting = plugin({
    admission: [validating(Pod, { namespaceSelector: "team", admit: idle })],
  });

  await assert.rejects(
    admit(selecting, { object: pod }),
    /add the Namespace default/,
  );
  await assert.rejects(
    admit(selecting, { object: ConfigMap.of({}) }),
    /no webhook for v1 ConfigMap/,
  );
});

test("an unnamed object that does not fit is named by its prefix", async () => {
  const object = {
    apiVersion: Old.apiVersion,
    kind: "Box",
    metadata,
    spec: { size: "large" },
  };

  await assert.rejects(
    admit(plugin({ admission: [validating(Old, { admit: idle })] }), {
      object,
    }),
    (error) =>
      error instanceof Permanent &&
      /^Box default\/web- does not fit.*spec\.size/.test(error.message),
  );
});

test("a conversion gets the config, and may leave the metadata to the host", () => {
  const old = stringifyJson(Old.of({ metadata, spec: { size: 3 } }));

  const converted = upgrade.call(old, () => ({ more: 4 }));

  assert.deepEqual(parseJson(converted), New.of({ spec: { sizes: [3, 4] } }));
});

test("mistakes get advice where no compiler has looked", () => {
  const old = stringifyJson(Old.of({ metadata, spec: { size: 3 } }));

  // @ts-expect-error -- it has no handler
  assert.throws(() => mutating(Pod, {}), /give it admit/);
  assert.throws(() => conversion(Old, Pod, () => ({})), /Box is not Pod/);
  for (const convert of [idle, () => Promise.resolve({})]) {
    // @ts-expect-error -- neither returns a `New`
    const wrong = conversion(Old, New, convert);
    assert.throws(() => wrong.call(old, idle), /must return an object/);
  }
  // @ts-expect-error -- a handler changes its object in place
  mutating(Pod, { admit: (given) => ({ ...given }) });
});

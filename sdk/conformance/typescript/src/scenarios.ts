// The scenarios that every SDK's conformance plugin has.

import {
  type Handler,
  kind,
  type ListOptions,
  type ObjectMeta,
  Permanent,
  Transient,
  type Untyped,
} from "@tholepin/sdk";
import { ConfigMap, Deployment, Namespace, Node, Pod } from "@tholepin/sdk/k8s";

import type { Probe } from "./kinds/probe.js";

export interface Config {
  group?: string;
  greeting: string;
  capabilities: boolean;
  webhooks: boolean;
}

export const Widget = kind("example.com/v1", "Widget");

export const ABSENT = "absent";

export function configMap(name?: string): ConfigMap {
  return ConfigMap.of({ metadata: { name }, data: { key: "new" } });
}

function pod(metadata: ObjectMeta): Pod {
  return Pod.of({
    metadata,
    spec: { containers: [{ name: "app", image: "new" }] },
  });
}

function deploy(name: string): Untyped {
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { name },
    spec: { replicas: 2 },
  };
}

function key(found: ConfigMap | undefined): string {
  return found?.data?.key ?? ABSENT;
}

export const scenarios: Record<string, Handler<Probe, Config>> = {
  snapshot(_, { state, config, previous, lastFailure: last }, plan) {
    plan.status({
      state,
      greeting: config.greeting,
      previous: previous?.spec.scenario ?? ABSENT,
      lastFailure: last
        ? [
            last.reason,
            last.message,
            last.permanent ? "permanent" : "transient",
            last.attempts,
            last.code ?? 0,
          ].join("/")
        : ABSENT,
    });
  },

  children(_, snapshot, plan) {
    plan.status({
      all: snapshot.children(ConfigMap).map(({ metadata }) => metadata.name),
      a: key(snapshot.child(ConfigMap, "a")),
      z: key(snapshot.child(ConfigMap, "z")),
      outdated: [
        ...["a", "b", "z"].map((name) => snapshot.outdated(configMap(name))),
        snapshot.outdated(configMap("a"), { strategy: "createOnly" }),
        snapshot.outdated(configMap("a"), { strategy: "byMetadata" }),
      ],
    });
  },

  get(_, snapshot, plan) {
    const widget = snapshot.get(Widget, "w")?.spec as
      { colour?: string } | undefined;
    plan.status({
      here: key(snapshot.get(ConfigMap, "a")),
      there: key(snapshot.get(ConfigMap, "a", "other")),
      live: key(snapshot.getLive(ConfigMap, "a")),
      missing: key(snapshot.get(ConfigMap, "z")),
      namespace:
        snapshot.get(Namespace, "other")?.metadata.labels?.team ?? ABSENT,
      widget: widget?.colour ?? ABSENT,
    });
  },

  list(_, snapshot, plan) {
    const names = (options?: ListOptions): string[] =>
      snapshot.list(ConfigMap, options).map(({ metadata }) => metadata.name);
    plan.status({
      here: names(),
      there: names({ namespace: "other" }),
      everywhere: names({ allNamespaces: true }),
      text: names({ labels: "tier in (a,b)" }),
      selector: names({ labels: { matchLabels: { tier: "a" } } }),
      fields: names({ fields: { "data.key": "old" } }),
    });
  },

  undeclared(_, snapshot) {
    snapshot.get(Node, "n");
  },

  fetch(_, snapshot, plan) {
    const { items } = snapshot.fetchJson<{ items: unknown }>("api", "/items", {
      query: { name: "a b" },
    });
    const created = snapshot.fetch("api", "/items", {
      method: "POST",
      json: { name: "new" },
    });
    const raw = snapshot.fetch("api", "/raw", {
      method: "PUT",
      headers: { "x-probe": "1" },
      body: "text",
    });
    plan.status({
      items,
      created: created.status,
      status: raw.status,
      header: raw.header("x-reply"),
      body: raw.text(),
    });
  },

  own(_probe, _snapshot, plan) {
    plan.child(configMap("a"));
    plan.child(pod({ name: "b" }), { strategy: "recreate" });
    plan.child(configMap("c"), { strategy: "createOnly", adopt: true });
    plan.keep(ConfigMap.ref("d"));
    plan.orphan(ConfigMap.ref("e"));
    plan.prune(ConfigMap);
    plan.prune(Pod, { propagation: "Foreground" });
  },

  create(_probe, _snapshot, plan) {
    const names = [
      plan.create(configMap()),
      plan.create(pod({ generateName: "web-" }), { strategy: "recreate" }),
    ];
    plan.status({
      prefixes: names.map((name) => name.slice(0, name.lastIndexOf("-") + 1)),
    });
  },

  write(_, snapshot, plan) {
    for (const name of ["b", "e", "g", "j"]) snapshot.get(Deployment, name);
    const careful = { ifUnchanged: true, onError: "continue" } as const;
    const pause = { spec: { paused: true } };
    plan.apply(deploy("a"));
    plan.apply(deploy("b"), { ...careful, ifAbsent: "skip" });
    plan.apply(deploy("c"), { subresource: "scale" });
    plan.unapply(Deployment.ref("d"));
    plan.unapply(Deployment.ref("e"), { ...careful, subresource: "status" });
    plan.patch(Deployment.ref("f"), pause);
    plan.patch(
      Deployment.ref("g"),
      [{ op: "remove", path: "/status/replicas" }],
      { ...careful, patchType: "json", subresource: "status" },
    );
    plan.patch(Deployment.ref("h"), pause, { patchType: "strategic" });
    plan.delete(Deployment.ref("i", "other"));
    plan.delete(Deployment.ref("j"), { ...careful, propagation: "Orphan" });
  },

  report(_probe, _snapshot, plan) {
    plan.condition("Ready", true, { reason: "Done", message: 'all "good" ✓' });
    plan.condition("Degraded", false);
    plan.condition("Synced", "Unknown");
    plan.removeCondition("Old");
    plan.event("Made", "made it");
    plan.warning("Odd", "look here");
    plan.requeueAfter("90s");
    plan.retry("not yet");
  },

  roll(_, snapshot, plan) {
    const wanted = [0, 1, 2].map((index) => pod({ name: `web-${index}` }));
    const done = plan.roll(
      snapshot,
      wanted,
      (child) => child.status?.phase === "Running",
      { strategy: "recreate" },
    );
    plan.status({ done });
  },

  numbers({ spec: { count = 0, payload } }, _, plan) {
    plan.status({ count, next: BigInt(count) + 2n, payload });
  },

  unknown({ spec }, _, plan) {
    plan.status({ spec });
  },

  clock(_, snapshot, plan) {
    plan.status({ now: snapshot.now.getTime(), own: Date.now() });
  },

  random(_, snapshot, plan) {
    const bytes = Array.from(snapshot.random(8), (byte) =>
      byte.toString(16).padStart(2, "0"),
    );
    plan.status({
      bytes: bytes.join(""),
      own: Math.random().toString(16).slice(2),
    });
  },

  observe(_, snapshot, plan) {
    const { items } = snapshot.fetchJson<{ items: unknown }>("api", "/items");
    const own = Math.random().toString(16).slice(2);
    plan.status({ items, now: Date.now(), own });
  },

  log(_, snapshot) {
    console.debug("one");
    snapshot.log.info("two");
    console.warn("three");
    snapshot.log.error("four");
  },

  error(_probe, _snapshot, plan) {
    plan.child(configMap("a"));
    throw new Error("it broke");
  },

  transient() {
    throw new Transient("try later", { reason: "Busy", retryAfter: "30s" });
  },

  permanent() {
    throw new Permanent("never", { reason: "Hopeless" });
  },

  crash() {
    throw new TypeError("boom");
  },
};

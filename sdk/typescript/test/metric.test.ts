import assert from "node:assert/strict";
import { test } from "node:test";

import { counter, gauge, histogram, plugin } from "../src/index.js";
import { FakePlan, manifest } from "../src/testing/index.js";

const runs = counter("runs_total", { help: "Runs.", labels: ["result"] });
const size = gauge("size", { help: "Size.", labels: [] });
const seconds = histogram("seconds", { help: "Time.", buckets: [0.5, 5] });

test("the manifest has the metrics", () => {
  assert.deepEqual(
    manifest(plugin({ metrics: [runs, size, seconds], controllers: [] }))
      .metrics,
    [
      {
        name: "runs_total",
        type: "counter",
        help: "Runs.",
        labels: ["result"],
      },
      { name: "size", type: "gauge", help: "Size." },
      { name: "seconds", type: "histogram", help: "Time.", buckets: [0.5, 5] },
    ],
  );
});

test("a plan counts, sets and observes", () => {
  const plan = new FakePlan();

  plan.count(runs, 2.5, { result: "ok" });
  plan.setGauge(size, 0);
  plan.observe(seconds, 0.25);

  assert.deepEqual(plan.actions, [
    { count: { name: "runs_total", labels: { result: "ok" }, value: 2.5 } },
    { setGauge: { name: "size", value: 0 } },
    { observe: { name: "seconds", value: 0.25 } },
  ]);
});

test("other labels or another type of metric do not compile", () => {
  const plan = new FakePlan();

  // @ts-expect-error: result
  plan.count(runs, 1, { reslut: "ok" });
  // @ts-expect-error: the labels are missing
  plan.count(runs, 1);
  // @ts-expect-error: it has no labels
  plan.observe(seconds, 1, { result: "ok" });
  // @ts-expect-error: it is a gauge
  plan.count(size, 1);

  // Where no compiler has looked, the label reaches the host, which refuses it.
  assert.deepEqual(plan.all("count")[0]?.labels, { reslut: "ok" });
});

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { codegen, type Definition } from "../src/codegen.js";

const here = (path: string): string =>
  fileURLToPath(new URL(path, import.meta.url));

// Each line that expects an error fails the compile if the generated type lets it through.
const USE = `
  import { K8sJob } from "./types.js";
  const job = K8sJob.of({
    metadata: { name: "a" },
    spec: {
      mode: "fast", port: "http", size: 2n ** 60n, note: null, "dotted.name": true,
      labels: { any: "text" }, values: { any: { thing: 1 } }, steps: [{ id: "a" }],
      template: { apiVersion: "v1", kind: "Pod", spec: {} },
    },
  });
  // @ts-expect-error
  job.spec.mod;
  // @ts-expect-error
  K8sJob.of({ spec: { mode: "fast", steps: [{ id: "a", nmae: "b" }] } });
  // @ts-expect-error
  K8sJob.of({ spec: { mode: "sideways" } });
  // @ts-expect-error
  K8sJob.of({ spec: {} });
  // @ts-expect-error
  K8sJob.of({ metadata: { lables: {} }, spec: { mode: "fast" } });
  // @ts-expect-error
  K8sJob.of({ spec: { mode: "fast", labels: { any: 1 } } });
`;

test("generated types take what the CRD allows, and a misspelt field fails tsc", async (t) => {
  const dir = await mkdtemp(join(tmpdir(), "codegen-"));
  t.after(() => rm(dir, { recursive: true }));
  const source = await codegen(
    JSON.parse(await readFile(here("k8s-job.json"), "utf8")) as Definition,
  );
  const compilerOptions = {
    module: "preserve",
    typeRoots: [here("../node_modules/@types")],
    paths: { "@tholepin/sdk": [here("../../src/index.ts")] },
  };
  await writeFile(join(dir, "types.ts"), source);
  await writeFile(join(dir, "use.ts"), USE);
  await writeFile(
    join(dir, "tsconfig.json"),
    JSON.stringify({
      extends: here("../../tsconfig.json"),
      compilerOptions,
      include: ["*.ts"],
    }),
  );

  const tsc = spawnSync(
    process.execPath,
    [here("../node_modules/typescript/bin/tsc"), "-p", dir],
    { encoding: "utf8" },
  );

  assert.equal(tsc.status, 0, tsc.stdout + tsc.stderr + source);
  assert.match(source, /\* How to run/);
});

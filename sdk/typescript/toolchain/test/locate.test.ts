import assert from "node:assert/strict";
import { test } from "node:test";

import { locate } from "../src/locate.js";

// Line 1 is a dependency's, line 2 the SDK's, and line 3 joins two of the author's.
const positions = {
  files: ["node_modules/yaml/index.js", "src/index.ts"],
  lines: "0,0,70;;2,1,11,20,1,12",
};

test("the author's innermost line comes first, and the SDK's frames are left out", () => {
  const stack =
    "parse@plugin.js:1:5\nchild@plugin.js:2:1\nreconcile@plugin.js:3:21\n@initializer.js:3:1\n";

  assert.equal(
    locate(stack, positions),
    " (src/index.ts:12)\n    at parse (node_modules/yaml/index.js:70)\n    at reconcile (src/index.ts:12)",
  );
});

test("columns tell apart source lines that the bundler joined", () => {
  assert.equal(locate("@plugin.js:3:20", positions), " (src/index.ts:11)");
  assert.equal(locate("", positions), "");
});

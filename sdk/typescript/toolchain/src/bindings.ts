// Speeds up the bindings that componentize-js generates. They measure each string that goes to the
// host one character at a time, which the interpreter does at 4 MB a second. The engine's own
// encoder needs no such pass. No option reaches them, so this wraps the generator of the
// pinned version. Should the function be renamed, the assignment below fails every build.

const NATIVE_ENCODER = `
_utf8AllocateAndEncode = (text, realloc, memory) => {
  if (typeof text !== "string") throw new TypeError("expected a string, not " + typeof text);
  const bytes = TEXT_ENCODER_UTF8.encode(text);
  if (bytes.length === 0) return { ptr: 1, len: 0 };
  const ptr = realloc(0, 0, 1, bytes.length);
  new Uint8Array(memory.buffer, ptr, bytes.length).set(bytes);
  return { ptr, len: bytes.length };
};
`;

interface Splicer {
  spliceBindings: (...parameters: unknown[]) => { jsBindings: string };
}

export async function encodeStringsNatively(): Promise<void> {
  const entry = import.meta.resolve("@bytecodealliance/componentize-js");
  const file = new URL("../lib/spidermonkey-embedding-splicer.js", entry);
  const { splicer } = (await import(file.href)) as { splicer: Splicer };
  const { spliceBindings } = splicer;
  splicer.spliceBindings = (...parameters) => {
    const spliced = spliceBindings(...parameters);
    return {
      ...spliced,
      jsBindings: `"use strict";${spliced.jsBindings}${NATIVE_ENCODER}`,
    };
  };
}

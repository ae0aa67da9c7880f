// Calls one Node example and serializes its result. specgate compares the results.
//
// Stdin is a socket: it carries the job and the response.

import { readFileSync, writeSync } from "node:fs";
import { pathToFileURL } from "node:url";

import { ExampleError, invokeCall, loadModule, needsLoader, registerLoader, resolveTarget } from "./calls.mjs";
import { freezeClock, seedRandom } from "./clock.mjs";
import { Encoder, escapeSurrogates } from "./encode.mjs";
import { getTypeName, listExceptionFields } from "./exceptions.mjs";
import { traceWeakMaps } from "./fields.mjs";
import { listLoadedFiles } from "./inspect.mjs";
import { interceptNetwork } from "./network.mjs";

const { stringify } = JSON;

/** @param {unknown} value */
function sendMessage(value) {
  for (let rest = Buffer.from(`${stringify(value)}\n`); rest.length > 0; ) {
    try {
      rest = rest.subarray(writeSync(0, rest));
    } catch (/** @type {any} */ error) {
      // Accessing `process.stdin` makes the socket non-blocking.
      if (error.code !== "EAGAIN") throw error;
    }
  }
}

sendMessage("started");
/**
 * @type {{
 *   call: import("./calls.mjs").Call, files: string[], setup: string | null, loaderMode: "auto" | "always",
 *   now: number, home: string,
 * }}
 */
const job = JSON.parse(readFileSync(0, "utf8"));
const exit = process.exit.bind(process);
/** @type {number | null} */
let arity = null;

/**
 * @param {string} kind
 * @param {unknown} content
 * @returns {never}
 */
function exitWithOutcome(kind, content) {
  sendMessage({ outcome: { [kind]: content }, arity, loaded: listLoadedFiles() });
  process.removeAllListeners("exit");
  return exit(0);
}

/** @param {any} error */
function getMessage(error) {
  return escapeSurrogates(String(error?.message ?? ""));
}

const files = job.setup ? [...job.files, job.setup] : job.files;
let isLoaded = false;
try {
  await registerLoader(files, job.loaderMode);
  Object.assign(process.env, { HOME: job.home, TMPDIR: job.home });
  freezeClock(job.now);
  interceptNetwork((address) => exitWithOutcome("network", address));
  traceWeakMaps();
  seedRandom();
  if (job.setup) await import(pathToFileURL(job.setup).href);
  for (const file of job.files) await loadModule(file);
  arity = resolveTarget(job.call.target).callee.length;
  seedRandom();
  isLoaded = true;
  const encoder = new Encoder();
  await encoder.addValue(invokeCall(job.call));
  exitWithOutcome("returned", encoder.tokens);
} catch (error) {
  const [name, message] = [getTypeName(error), getMessage(error)];
  if (error instanceof ExampleError) exitWithOutcome(error.kind, message);
  if (needsLoader(error, isLoaded ? [] : files)) {
    const advice = "the import needs a TypeScript loader; install one with `npm install --save-dev tsx`";
    exitWithOutcome("needs-loader", `${advice} (Node ${process.versions.node}: ${message})`);
  }
  if (!isLoaded) exitWithOutcome("import-failed", `${name}: ${message}`);
  const encoder = new Encoder();
  await encoder.addFields(listExceptionFields(error));
  exitWithOutcome("raised", { name, fields: encoder.tokens, message });
}

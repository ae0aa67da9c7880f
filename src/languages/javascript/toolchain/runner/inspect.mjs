// Reads through the inspector what the language does not expose: #private fields, and the loaded files.

import { Session } from "node:inspector";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const TRANSFER_KEY = "specgate.inspected";
const session = new Session();
session.connect();

/**
 * Sends an inspector command. A session on the same thread responds synchronously.
 * @param {string} method
 * @param {object} [params]
 * @returns {any}
 */
function postCommand(method, params) {
  let response;
  session.post(method, params, (error, result) => {
    response = error ?? result;
  });
  return response;
}

/**
 * @param {object} instance
 * @returns {[string, unknown][]}
 */
export function listPrivateElements(instance) {
  /** @type {[string, unknown][]} */
  const fields = [];
  Reflect.set(globalThis, TRANSFER_KEY, { instance, fields });
  const { objectId } = postCommand("Runtime.evaluate", { expression: `globalThis["${TRANSFER_KEY}"].instance` }).result;
  const { privateProperties = [] } = postCommand("Runtime.getProperties", { objectId, ownProperties: true });
  for (const { name, value } of privateProperties) {
    if (value) {
      const functionDeclaration = `(name, value) => { globalThis["${TRANSFER_KEY}"].fields.push([name, value]); }`;
      postCommand("Runtime.callFunctionOn", { objectId, functionDeclaration, arguments: [{ value: name }, value] });
    }
  }
  return fields;
}

/** Returns every file that was loaded as a module, except installed packages. */
export function listLoadedFiles() {
  const files = Object.keys(createRequire(import.meta.url).cache);
  session.on("Debugger.scriptParsed", ({ params: { url } }) => {
    files.push(url.startsWith("file:///") ? fileURLToPath(url) : url);
  });
  postCommand("Debugger.enable");
  postCommand("Debugger.disable");
  return [...new Set(files)].filter((file) => file.startsWith("/") && !file.includes("/node_modules/"));
}

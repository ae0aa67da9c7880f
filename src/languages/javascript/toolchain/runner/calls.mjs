// Loads an example's modules, builds its arguments and calls it.

import { existsSync } from "node:fs";
import { createRequire, register } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

/**
 * @typedef {{ kind: string, content?: any }} Argument
 * @typedef {{ target: string, args: Argument }} Call
 */

const TYPESCRIPT = /\.([cm]?ts|tsx|jsx)$/;
const TYPESCRIPT_PATH = /\/[^\s'"]*\.([cm]?ts|tsx|jsx)\b/;
const TYPE_STRIPPING_ERROR = /^ERR_\w*(TYPESCRIPT_SYNTAX|TYPE_STRIPPING)$/;
const RESOLUTION_ERROR = /^(ERR_UNKNOWN_FILE_EXTENSION|ERR_UNSUPPORTED_DIR_IMPORT|(ERR_)?MODULE_NOT_FOUND)$/;

/** A failure of the example that is not its output. */
export class ExampleError extends Error {
  /**
   * @param {string} kind
   * @param {string} details
   */
  constructor(kind, details) {
    super(details);
    this.kind = kind;
  }
}

/** @type {Map<string, any>} */
const modules = new Map();
let hasLoader = false;

/**
 * Registers the project's TypeScript loader, if one is installed.
 * @param {string[]} files
 * @param {"auto" | "always"} mode With "auto", only if one of `files` is TypeScript.
 */
export async function registerLoader(files, mode) {
  const file = files.find((name) => mode === "always" || TYPESCRIPT.test(name));
  if (!file) return;
  const require = createRequire(resolve(file));
  /** @param {string} name */
  const isInstalled = (name) => require.resolve.paths(name)?.some((directory) => existsSync(join(directory, name)));
  if (isInstalled("tsx")) {
    await import(pathToFileURL(require.resolve("tsx")).href);
    hasLoader = true;
  } else if (isInstalled("ts-node")) {
    process.env.TS_NODE_TRANSPILE_ONLY = "true";
    require("ts-node/register");
    register(pathToFileURL(require.resolve("ts-node/esm")));
    hasLoader = true;
  }
}

/** @param {string} file */
export async function loadModule(file) {
  if (!existsSync(file)) throw new ExampleError("missing", file);
  modules.set(file, await import(pathToFileURL(file).href));
}

/**
 * Returns `true` if `error` is an import failure that a TypeScript loader could prevent.
 * @param {any} error
 * @param {string[]} pendingFiles The example's modules, if they are still being imported.
 */
export function needsLoader(error, pendingFiles) {
  if (hasLoader) return false;
  if (TYPE_STRIPPING_ERROR.test(error?.code)) return true;
  const isResolutionError = RESOLUTION_ERROR.test(error?.code);
  if (pendingFiles.length === 0) return isResolutionError && TYPESCRIPT_PATH.test(error.message);
  // Type stripping keeps the import of a type that lacks the `type` keyword, and does not compile decorators.
  if (!isResolutionError && !(error instanceof SyntaxError)) return false;
  // TypeScript resolves the specifier `./money.js` to `money.ts`.
  const hasTypeScriptSource = error.url && existsSync(new URL(error.url.replace(/(\.js)?$/, ".ts")));
  if (hasTypeScriptSource) return true;
  return TYPESCRIPT_PATH.test(error.stack) || pendingFiles.some((it) => TYPESCRIPT.test(it));
}

/**
 * Returns the function that `target` names, such as `src/a.js#Class.method`, and the object that contains it.
 * @param {string} target
 * @returns {{ owner: unknown, callee: Function }}
 */
export function resolveTarget(target) {
  const split = target.lastIndexOf("#");
  const names = target.slice(split + 1).split(".");
  const namespace = modules.get(target.slice(0, split));
  // A CommonJS module's exports are its default export. In a compiled ES module, they have their own `default`.
  const commonJs = namespace.default;
  let owner;
  let callee = commonJs?.__esModule || !(names[0] in namespace) ? commonJs : namespace;
  for (const name of names) [owner, callee] = [callee, callee?.[name]];
  if (callee === undefined) throw new ExampleError("missing", target);
  if (typeof callee !== "function") throw new ExampleError("signature-mismatch", `${target} is not a function`);
  return { owner, callee };
}

/**
 * @param {Call} call
 * @returns {Promise<unknown>}
 */
export async function invokeCall({ target, args }) {
  const { owner, callee } = resolveTarget(target);
  const argument = await buildArgument(args);
  const argumentList = Array.isArray(argument) ? argument : [argument];
  const isClass = /^class\b/.test(Function.prototype.toString.call(callee));
  return isClass ? Reflect.construct(callee, argumentList) : Reflect.apply(callee, owner, argumentList);
}

/**
 * @param {Argument} argument
 * @returns {Promise<unknown>}
 */
async function buildArgument({ kind, content = null }) {
  const members = [];
  switch (kind) {
    case "int":
      return Number.isSafeInteger(Number(content)) ? Number(content) : BigInt(content);
    case "float":
      return Number(content);
    case "datetime":
      return content.written;
    case "call":
      return invokeCall(content).catch((error) => {
        if (error instanceof ExampleError) throw error;
        throw new ExampleError("signature-mismatch", `${content.target} throws ${error}`);
      });
    case "list":
      for (const item of content) members.push(await buildArgument(item));
      return members;
    case "map":
      for (const [key, value] of content) members.push([await buildArgument(key), await buildArgument(value)]);
      return Object.fromEntries(members);
    default:
      return content;
  }
}

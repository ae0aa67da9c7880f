// Reads the fields of an object, including private ones.

import { readFileSync } from "node:fs";

import { listLoadedFiles, listPrivateElements } from "./inspect.mjs";

/** @typedef {{ name: string, value: unknown, isPrivate: boolean }} Field */

/** Matches a class that stores fields in a WeakMap, by hand or because a compiler lowered `#private` fields. */
const WEAK_MAP_ACCESS = /\.set\(this\b|__privateAdd|PrivateField(Init|Set)/;
const PRIVATE_MODIFIER = /\b(?:private|protected)\s+(?:(?:override|readonly)\s+)*([\w$]+)/g;

/** @type {WeakMap<object, Set<WeakMap<object, unknown>>>} */
const weakMapsByKey = new WeakMap();
/** @type {Set<string> | undefined} */
let declaredPrivateFields;

/** Records which WeakMaps contain each key, since they cannot be enumerated. */
export function traceWeakMaps() {
  const { set } = WeakMap.prototype;
  WeakMap.prototype.set = function (key, value) {
    set.call(this, key, value);
    if (!weakMapsByKey.has(key)) set.call(weakMapsByKey, key, new Set());
    weakMapsByKey.get(key)?.add(this);
    return this;
  };
}

/**
 * Returns the data properties and private fields of `object`. The keys of a plain object are all public.
 * @param {any} object
 * @returns {Field[]}
 */
export function listFields(object) {
  const classes = listClasses(object);
  /** @param {string | symbol} key */
  const isPrivate = (key) =>
    classes.length > 0 &&
    (typeof key === "symbol" || key.startsWith("_") || classes.some(({ name }) => isDeclaredPrivate(name, key)));
  // `Object.create(defaults)` inherits data from an object that is not the prototype of a class.
  const owners = [object, ...listPrototypes(object).filter((prototype) => !Object.hasOwn(prototype, "constructor"))];
  const keys = owners.flatMap((owner) =>
    Reflect.ownKeys(owner)
      .filter((key) => isData(owner, key))
      .filter((key) => owner === object || typeof object[key] !== "function"),
  );
  const fields = [...new Set(keys)]
    // decimal.js and big.js store the constructor in each instance.
    .filter((key) => key !== "constructor" || typeof object[key] !== "function")
    .map((key) => ({ name: String(key), value: object[key], isPrivate: isPrivate(key) }));

  const source = classes.map(getSource).join("\n");
  if (source.includes("#")) {
    fields.push(...listPrivateElements(object).map(([name, value]) => ({ name, value, isPrivate: true })));
  }
  if (WEAK_MAP_ACCESS.test(source)) {
    const values = [...(weakMapsByKey.get(object) ?? [])].map((weakMap) => weakMap.get(object));
    // Each name includes the field count, so that a field added before others is matched as a rename of them.
    fields.push(...values.map((value, index) => ({ name: `#${index + 1}of${values.length}`, value, isPrivate: true })));
  }
  return fields;
}

/**
 * Returns `true` if `object` is an instance of a class that Node or the engine implements.
 * @param {object} object
 */
export function isBuiltinInstance(object) {
  const [constructor] = listClasses(object);
  if (constructor === undefined) return false;
  return getSource(constructor).includes("[native code]") || Reflect.get(globalThis, constructor.name) === constructor;
}

/**
 * Returns the classes of `object`, starting with the most derived and excluding `Object`.
 * @param {object} object
 * @returns {Function[]}
 */
export function listClasses(object) {
  const constructors = listPrototypes(object).map((it) => Object.getOwnPropertyDescriptor(it, "constructor")?.value);
  return constructors.filter((constructor) => typeof constructor === "function" && constructor.name !== "Object");
}

/**
 * @param {object} object
 * @returns {object[]}
 */
export function listPrototypes(object) {
  const parent = Object.getPrototypeOf(object);
  return parent === null || parent === Object.prototype ? [] : [parent, ...listPrototypes(parent)];
}

/** @param {Function} constructor */
function getSource(constructor) {
  return Function.prototype.toString.call(constructor);
}

/**
 * Returns `true` if the own property `key` is enumerable, or is neither a method nor defined by the engine.
 * @param {object} object
 * @param {string | symbol} key
 */
function isData(object, key) {
  const { enumerable, value, get } = Object.getOwnPropertyDescriptor(object, key) ?? {};
  return enumerable || !(get || typeof value === "function" || (Array.isArray(object) && key === "length"));
}

/**
 * Returns `true` if TypeScript declares the field `private` or `protected`. Those modifiers are erased at run time.
 * @param {string} className
 * @param {string} fieldName
 */
function isDeclaredPrivate(className, fieldName) {
  declaredPrivateFields ??= new Set(
    listLoadedFiles()
      .filter((file) => /\.[cm]?tsx?$/.test(file))
      .flatMap((file) => readFileSync(file, "utf8").split(/^\s*(?:(?:export|default|abstract)\s+)*class\s+/m).slice(1))
      .flatMap((body) => [...body.matchAll(PRIVATE_MODIFIER)].map(([, name]) => `${/^[\w$]*/.exec(body)}.${name}`)),
  );
  return declaredPrivateFields.has(`${className}.${fieldName}`);
}

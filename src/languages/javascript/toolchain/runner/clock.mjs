// Freezes the wall clock and seeds Math.random. Timers keep working.

/** @param {number} now milliseconds since the epoch */
export function freezeClock(now) {
  const frozen = new Proxy(Date, {
    construct: (RealDate, args, subclass) => Reflect.construct(RealDate, args.length > 0 ? args : [now], subclass),
    apply: (RealDate) => new RealDate(now).toString(),
  });
  Date.now = () => now;
  Date.prototype.constructor = frozen;
  globalThis.Date = frozen;

  // Without an argument, these methods read the system clock directly.
  const formats = Intl.DateTimeFormat.prototype;
  const { formatToParts } = formats;
  const boundFormat = Object.getOwnPropertyDescriptor(formats, "format")?.get;
  formats.formatToParts = function (date = now) {
    return formatToParts.call(this, date);
  };
  Object.defineProperty(formats, "format", {
    get() {
      const format = boundFormat?.call(this);
      return (date = now) => format(date);
    },
  });

  const temporal = Reflect.get(globalThis, "Temporal");
  if (temporal) {
    const instant = () => temporal.Instant.fromEpochMilliseconds(now);
    /** @param {unknown} [timeZone] */
    const zonedDateTimeISO = (timeZone = temporal.Now.timeZoneId()) => instant().toZonedDateTimeISO(timeZone);
    Object.assign(temporal.Now, { instant, zonedDateTimeISO });
    for (const type of ["Date", "DateTime", "Time"]) {
      temporal.Now[`plain${type}ISO`] = (/** @type {unknown} */ timeZone) =>
        zonedDateTimeISO(timeZone)[`toPlain${type}`]();
    }
  }
}

let randomState = 0n;

function generateRandom() {
  randomState = BigInt.asUintN(64, randomState * 6364136223846793005n + 1442695040888963407n);
  return Number(randomState >> 11n) / 2 ** 53;
}

export function seedRandom() {
  randomState = 1n;
  Math.random = generateRandom;
}

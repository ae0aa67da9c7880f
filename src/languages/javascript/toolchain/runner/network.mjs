// Intercepts network access, so that an example fails at its first attempt.

import dgram from "node:dgram";
import dns from "node:dns";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";

/** @param {(address: string) => never} onAccess */
export function interceptNetwork(onAccess) {
  /**
   * @param {any} owner
   * @param {string} method
   * @param {(args: any[]) => string | undefined} getAddress
   */
  function interceptMethod(owner, method, getAddress) {
    const original = owner[method];
    owner[method] = new Proxy(original, {
      apply(target, self, args) {
        const address = getAddress(args);
        return address === undefined ? Reflect.apply(target, self, args) : onAccess(address);
      },
    });
  }

  interceptMethod(net.Socket.prototype, "connect", (args) => {
    const [first, second] = args.flat();
    const isPath = typeof first === "string" ? Number.isNaN(Number(first)) : Boolean(first?.path);
    const host = first?.host ?? (typeof second === "string" ? second : "localhost");
    return isPath ? undefined : `${host}:${first?.port ?? first}`;
  });
  interceptMethod(dgram.Socket.prototype, "send", () => "a UDP socket");
  for (const owner of [dns, dns.promises]) {
    // `listen` resolves a local address.
    interceptMethod(owner, "lookup", ([host]) => (!host || host === "localhost" || net.isIP(host) ? undefined : host));
    for (const method of Object.keys(owner).filter((name) => /^(resolve|reverse)/.test(name))) {
      interceptMethod(owner, method, ([host]) => String(host));
      interceptMethod(owner.Resolver.prototype, method, ([host]) => String(host));
    }
  }
  syncBuiltinESMExports();
}

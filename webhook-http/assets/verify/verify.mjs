import { createHmac, timingSafeEqual } from "node:crypto";

/** @type {(secret: string, headers: Record<string, string>, body: Buffer) => boolean} */
export const verify = (secret, headers, body) => {
  const [id, time] = [headers["webhook-id"], headers["webhook-timestamp"]];
  if (!(Math.abs(Date.now() / 1000 - Number(time)) <= 300)) return false;
  const key = Buffer.from(secret.split("_")[1], "base64");
  const mac = createHmac("sha256", key).update(`${id}.${time}.`).update(body);
  const expected = Buffer.from(`v1,${mac.digest("base64")}`);
  const offered = (headers["webhook-signature"] ?? "").split(" ").map((one) => Buffer.from(one));
  return offered.some((one) => one.length === expected.length && timingSafeEqual(one, expected));
};

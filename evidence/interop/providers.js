// @ts-check
// Events for each provider, signed by that provider's own library.

import { randomBytes } from "node:crypto";
import { createRequire } from "node:module";

import { sign as signAsGitHub } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";

/**
 * @typedef {object} Provider
 * @property {string} name Its name in webhook-kit.
 * @property {string} secret
 * @property {Event[]} events
 * @property {(event: Event) => Promise<Record<string, string>>} sign Makes the headers.
 */

/** @typedef {{ id: string, type: string, body: string }} Event */

/** @type {{ name: string, examples: object[] }[]} */
const gitHubExamples = createRequire(import.meta.url)("@octokit/webhooks-examples");

const GENERATED_EVENTS = 100;
const TEXTS = ["plain", "Zoë's café", "請求書 🦀", 'a "quote", a \\ and a\nbreak', "\0 \u2028 </b>"];

/** @returns {string} */
export function newSecret() {
  return `whsec_${randomBytes(32).toString("base64")}`;
}

/**
 * Compact for even numbers and indented for odd ones, so that re-serialising would show.
 * @param {object} value
 * @param {number} number
 * @returns {string}
 */
function json(value, number) {
  return JSON.stringify(value, null, number % 2 ? 2 : undefined);
}

/**
 * @param {string} type
 * @param {(id: string, object: object) => object} wrap
 * @returns {Event[]}
 */
function generate(type, wrap) {
  return Array.from({ length: GENERATED_EVENTS }, (_, number) => {
    const id = `evt_${number}`;
    const object = { amount: number * 100, description: TEXTS[number % TEXTS.length] };
    return { id, type, body: json({ type, ...wrap(id, object) }, number) };
  });
}

/** @returns {Provider} */
function github() {
  const secret = randomBytes(20).toString("hex");
  const events = gitHubExamples.flatMap(({ name, examples }) =>
    examples.map((example, n) => ({ id: `${name}-${n}`, type: name, body: json(example, n) })),
  );
  /** @type {Provider["sign"]} */
  const sign = async ({ id, type, body }) => ({
    "x-github-delivery": id,
    "x-github-event": type,
    "x-hub-signature-256": await signAsGitHub(secret, body),
  });
  return { name: "github", secret, events, sign };
}

/** @returns {Provider} */
function stripe() {
  const secret = newSecret();
  const events = generate("charge.succeeded", (id, object) => ({ id, data: { object } }));
  /** @type {Provider["sign"]} */
  const sign = async ({ body }) => ({
    "stripe-signature": Stripe.webhooks.generateTestHeaderString({ payload: body, secret }),
  });
  return { name: "stripe", secret, events, sign };
}

/** @returns {Provider} */
function standard() {
  const secret = newSecret();
  const events = generate("invoice.paid", (_, data) => ({ data }));
  /** @type {Provider["sign"]} */
  const sign = async ({ id, body }) => {
    const now = new Date();
    return {
      "webhook-id": id,
      "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
      "webhook-signature": new Webhook(secret).sign(id, now, body),
    };
  };
  return { name: "standard", secret, events, sign };
}

export const providers = [github(), stripe(), standard()];

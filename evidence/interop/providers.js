// @ts-check
// Events for each provider, signed by that provider's own library.

import { randomBytes } from "node:crypto";
import { createRequire } from "node:module";

import hubSpot from "@hubspot/api-client";
import notionClient from "@notionhq/client";
import { sign as signAsGitHub } from "@octokit/webhooks-methods";
import braintreeSdk from "braintree";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import { Webhook as SvixWebhook } from "svix";
import twilioSdk from "twilio";

/**
 * @typedef {object} Provider
 * @property {string} name Its name in webhook-kit.
 * @property {string} secret
 * @property {Event[]} events
 * @property {string} [query] What the URL ends in when it is called.
 * @property {(event: Event) => Promise<Record<string, string>>} sign Makes the headers.
 */

/** @typedef {{ id: string, type: string, body: string }} Event */

/** @type {{ name: string, examples: object[] }[]} */
const gitHubExamples = createRequire(import.meta.url)("@octokit/webhooks-examples");

export const PUBLIC_URL = "https://hooks.example.test/in";
const FORM = { "content-type": "application/x-www-form-urlencoded" };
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

/**
 * @param {string} name
 * @param {"webhook" | "svix"} prefix What its headers' names start with.
 * @param {(secret: string) => Pick<Webhook, "sign">} signerFor
 * @returns {Provider}
 */
function likeStandard(name, prefix, signerFor) {
  const secret = newSecret();
  const events = generate("invoice.paid", (_, data) => ({ data }));
  /** @type {Provider["sign"]} */
  const sign = async ({ id, body }) => {
    const now = new Date();
    return {
      [`${prefix}-id`]: id,
      [`${prefix}-timestamp`]: String(Math.floor(now.getTime() / 1000)),
      [`${prefix}-signature`]: signerFor(secret).sign(id, now, body),
    };
  };
  return { name, secret, events, sign };
}

/** @returns {Provider} */
function notion() {
  const verificationToken = `secret_${randomBytes(20).toString("hex")}`;
  const events = generate("page.created", (id, data) => ({ id, data }));
  /** @type {Provider["sign"]} */
  const sign = async ({ body }) => ({
    "x-notion-signature": await notionClient.signWebhookPayload({ body, verificationToken }),
  });
  return { name: "notion", secret: verificationToken, events, sign };
}

/** @returns {Provider} A custom workflow action, which is one object and no batch. */
function hubspot() {
  const clientSecret = randomBytes(16).toString("hex");
  const events = generate("action", (callbackId, fields) => ({ callbackId, fields }));
  /** @type {Provider["sign"]} */
  const sign = async ({ body }) => {
    const request = { clientSecret, url: PUBLIC_URL, requestBody: body, timestamp: Date.now() };
    return {
      "x-hubspot-request-timestamp": String(request.timestamp),
      "x-hubspot-signature-v3": hubSpot.Signature.getSignature("POST", "v3", { ...request, signature: "" }),
    };
  };
  return { name: "hubspot", secret: clientSecret, events, sign };
}

/** @returns {Provider} Its query is signed as people write it, and sent escaped. */
function twilio() {
  const secret = randomBytes(16).toString("hex");
  const events = Array.from({ length: GENERATED_EVENTS }, (_, number) => {
    const fields = { MessageSid: `SM${number}`, Body: TEXTS[number % TEXTS.length] };
    return { id: fields.MessageSid, type: "message", body: String(new URLSearchParams(fields)) };
  });
  const url = `${PUBLIC_URL}?Caller=sip:100@pbx.example.test`;
  /** @type {Provider["sign"]} */
  const sign = async ({ id, body }) => {
    const fields = Object.fromEntries(new URLSearchParams(body));
    const signature = twilioSdk.getExpectedTwilioSignature(secret, url, fields);
    return { ...FORM, "i-twilio-idempotency-token": id, "x-twilio-signature": signature };
  };
  return { name: "twilio", secret, events, sign, query: `?${new URL(url).searchParams}` };
}

/** @returns {Provider} The SDK makes its samples by itself, with no call to Braintree. */
function braintree() {
  const keys = { merchantId: "m", publicKey: "public", privateKey: randomBytes(16).toString("hex") };
  const { BraintreeGateway, Environment, WebhookNotification } = braintreeSdk;
  const gateway = new BraintreeGateway({ environment: Environment.Development, ...keys });
  const events = Object.values(WebhookNotification.Kind).map((type, number) => {
    const form = gateway.webhookTesting.sampleNotification(type, `id${number}`);
    return { id: `id${number}`, type, body: String(new URLSearchParams(form)) };
  });
  return { name: "braintree", secret: `public:${keys.privateKey}`, events, sign: async () => FORM };
}

export const providers = [
  github(),
  stripe(),
  likeStandard("standard", "webhook", (secret) => new Webhook(secret)),
  likeStandard("resend", "svix", (secret) => new SvixWebhook(secret)),
  // Polar's older secrets are used as text.
  likeStandard("polar", "webhook", (secret) => new Webhook(secret, { format: "raw" })),
  notion(),
  hubspot(),
  twilio(),
  braintree(),
];

// Writes this folder's vectors and keys anew. See README.md. It opens no connection.
import { X509Certificate, createHash, createHmac, generateKeyPairSync, sign, webcrypto } from "node:crypto";
import { writeFileSync } from "node:fs";
import https from "node:https";
import { createRequire } from "node:module";
import { Readable } from "node:stream";

const require = createRequire(`${process.cwd()}/`);
const x509 = require("@peculiar/x509");
const crc32 = require("crc-32");
const jose = require("jose");
const SnsValidator = require("sns-validator");
const { OAuth2Client } = require("google-auth-library");
const { SignedDataVerifier } = require("@apple/app-store-server-library");
x509.cryptoProvider.set(webcrypto);

const NOW = 1790000000;
const DAY = 86400;
const iso = (seconds) => new Date(seconds * 1000).toISOString();
const url64 = (value) => Buffer.from(JSON.stringify(value)).toString("base64url");
const write = (name, text) => writeFileSync(new URL(name, import.meta.url), text);
const documents = {};
const keep = (name, text) => write(`keys/${name}`, (documents[name] = text));
const rsa = () => generateKeyPairSync("rsa", { modulusLength: 2048 });
const ec = () => generateKeyPairSync("ec", { namedCurve: "P-256" });
const privatePem = (pair) => pair.privateKey.export({ type: "pkcs8", format: "pem" });
const jwk = (pair) => pair.publicKey.export({ format: "jwk" });

async function certificate(name, pair, { issuer, isCa = false, mark, from = NOW - 900 * DAY, to = NOW + 36500 * DAY } = {}) {
  const algorithm = pair.publicKey.asymmetricKeyType === "rsa"
    ? { name: "RSASSA-PKCS1-v1_5", hash: "SHA-256" }
    : { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const signing = (issuer?.pair ?? pair).privateKey.export({ type: "pkcs8", format: "der" });
  const extensions = [new x509.BasicConstraintsExtension(isCa, undefined, true)];
  if (name.includes(".")) extensions.push(new x509.SubjectAlternativeNameExtension([{ type: "dns", value: name }]));
  if (mark) extensions.push(new x509.Extension(mark, false, new Uint8Array([5, 0])));
  const made = await x509.X509CertificateGenerator.create({
    subject: `CN=${name}`,
    issuer: `CN=${issuer?.name ?? name}`,
    notBefore: new Date(from * 1000),
    notAfter: new Date(to * 1000),
    signingAlgorithm: algorithm,
    publicKey: pair.publicKey.export({ type: "spki", format: "der" }),
    signingKey: await webcrypto.subtle.importKey("pkcs8", signing, algorithm, false, ["sign"]),
    extensions,
  });
  return { name, pair, pem: `${made.toString("pem")}\n`, base64: made.toString("base64") };
}

function jws(header, claims, pair, dsaEncoding = "ieee-p1363") {
  const signed = `${url64(header)}.${url64(claims)}`;
  const signature = {
    none: () => Buffer.alloc(0),
    HS256: () => createHmac("sha256", pair.publicKey.export({ type: "spki", format: "pem" })).update(signed).digest(),
  }[header.alg]?.() ?? sign("sha256", Buffer.from(signed), { key: pair.privateKey, dsaEncoding });
  return `${signed}.${signature.toString("base64url")}`;
}

// A case is [name, verdict, the changes to a valid request]. A package is named only where it agrees.
async function vectors(provider, [oracle, ask], make, cases) {
  const lines = [];
  for (const [name, expect, changes = {}] of cases) {
    const { id = null, type = null, calls, ...request } = make(changes);
    const isOk = expect === "ok" || expect === "handshake";
    const passes = await ask(request).then(() => true, () => false);
    if (oracle && passes !== isOk) console.log(`${provider} ${name}: ${oracle} ${passes ? "accepts" : "refuses"} it`);
    lines.push(JSON.stringify({
      provider, name, now: NOW, expect,
      event_id: expect === "ok" ? id : null,
      event_type: expect === "ok" ? type : null,
      calls: changes.calls ?? calls,
      oracle: oracle && passes === isOk ? oracle : "spec",
      ...request,
    }));
  }
  write(`${provider}.jsonl`, `${lines.join("\n")}\n`);
}

const JSON_TYPE = ["Content-Type", "application/json"];
const [rsaKey, otherRsa, ecKey, otherEc] = [rsa(), rsa(), ec(), ec()];
const unfetched = { calls: [] };
const EXPIRED = { to: NOW - DAY };
keep("rsa-private.pem", privatePem(rsaKey));
keep("ec-private.pem", privatePem(ecKey));
keep("error-page.html", "<html>Try again later</html>\n");
keep("foreign.pem", (await certificate("messageverificationcerts.notpaypal.com", rsaKey)).pem);

keep("paypal.pem", (await certificate("messageverificationcerts.paypal.com", rsaKey)).pem);
keep("paypal-expired.pem", (await certificate("messageverificationcerts.paypal.com", rsaKey, EXPIRED)).pem);
const CERTS = "/v1/notifications/certs/CERT-360caa42-fca2a594-a5cafa77";
const at = (url) => ({ url, ...unfetched });
await vectors("paypal", [null, async () => {}], (changes) => {
  const { url = `https://api.paypal.com${CERTS}`, webhook = "8PT597110X687430L", crc = (sum) => sum >>> 0,
    hash = "sha256", algorithm = "SHA256withRSA", age = 2, pair = rsaKey, tail = "", document = "paypal.pem", drop } = changes;
  // The padding gives the CRC its top bit, so that its signed and unsigned forms differ.
  let body = '{"id":"WH-58D3","event_type":"PAYMENT.CAPTURE.COMPLETED","create_time":"2026-09-21T14:13:18.000Z","summary":"Zoë paid"}';
  while (crc32.buf(Buffer.from(body)) >= 0) body += " ";
  const [id, time] = ["69cd13f0-d67a-11e5-baa3-778b53f4ae55", iso(NOW - age).replace(".000", "")];
  const signature = sign(hash, Buffer.from([id, time, webhook, crc(crc32.buf(Buffer.from(body)))].join("|")), pair.privateKey);
  const headers = [JSON_TYPE, ["PAYPAL-TRANSMISSION-ID", id], ["PAYPAL-TRANSMISSION-TIME", time],
    ["PAYPAL-TRANSMISSION-SIG", signature.toString("base64")], ["PAYPAL-CERT-URL", url], ["PAYPAL-AUTH-ALGO", algorithm]];
  return { id: "WH-58D3", type: "PAYMENT.CAPTURE.COMPLETED", calls: [url], document, headers: headers.filter(([name]) => name !== drop), body: body + tail };
}, [
  ["valid", "ok"],
  ["api_m_host", "ok", { url: `https://api-m.paypal.com${CERTS}` }],
  ["last_retry_with_its_first_time", "ok", { age: 3 * DAY }],
  ["too_old", "too_old", { age: 60 * DAY }],
  ["changed_body", "bad_signature", { tail: "\n" }],
  ["other_key", "bad_signature", { pair: otherRsa }],
  ["other_webhook", "bad_signature", { webhook: "1JE4291016473214C" }],
  ["event_id_for_webhook_id", "bad_signature", { webhook: "WH-58D3" }],
  ["simulator", "bad_signature", { webhook: "WEBHOOK_ID" }],
  ["signed_crc", "bad_signature", { crc: (sum) => sum }],
  ["hex_crc", "bad_signature", { crc: (sum) => (sum >>> 0).toString(16) }],
  ["header_chooses_sha1", "malformed_header", { hash: "sha1", algorithm: "SHA1withRSA", ...unfetched }],
  ["no_signature", "missing_header", { drop: "PAYPAL-TRANSMISSION-SIG", ...unfetched }],
  ["sandbox_in_production", "unknown_sender", at(`https://api.sandbox.paypal.com${CERTS}`)],
  ["foreign_host", "bad_signature", at(`https://other.example${CERTS}`)],
  ["suffix_without_dot", "bad_signature", at(`https://api.notpaypal.com${CERTS}`)],
  ["host_as_prefix", "bad_signature", at(`https://api.paypal.com.other.example${CERTS}`)],
  ["host_as_user", "bad_signature", at(`https://api.paypal.com@other.example${CERTS}`)],
  ["other_port", "bad_signature", at(`https://api.paypal.com:8443${CERTS}`)],
  ["plain_http", "bad_signature", at(`http://api.paypal.com${CERTS}`)],
  ["other_path", "bad_signature", at(`https://api.paypal.com${CERTS}/../../../files/mine`)],
  ["query", "bad_signature", at(`https://api.paypal.com${CERTS}?again=1`)],
  ["expired_certificate", "bad_signature", { document: "paypal-expired.pem" }],
  ["certificate_of_another_name", "fetch_failed", { document: "foreign.pem" }],
  ["error_page", "fetch_failed", { document: "error-page.html" }],
]);

keep("sns.pem", (await certificate("sns.amazonaws.com", rsaKey)).pem);
keep("sns-regional.pem", (await certificate("sns-signing.eu-west-1.amazonaws.com", rsaKey)).pem);
keep("sns-expired.pem", (await certificate("sns.amazonaws.com", rsaKey, EXPIRED)).pem);
const SNS = "https://sns.eu-west-1.amazonaws.com";
const PEM = "/SimpleNotificationService-9c6465fa7f48f5cacd23014631ec1136.pem";
const TOPIC = "arn:aws:sns:eu-west-1:123456789012:orders";
const SUBSCRIBE = `${SNS}/?Action=ConfirmSubscription&TopicArn=${TOPIC}&Token=2336412f37`;
const MESSAGE_ID = "22b80b92-fdea-4c2c-8f9d-bdfb0c7bf324";
const confirming = (Type, more) => ({ set: { Type, Subject: undefined, SubscribeURL: SUBSCRIBE, Token: "2336412f37", ...more } });
await vectors("sns", ["sns-validator@0.3.5", ({ body, document }) => new Promise((pass, fail) => {
  https.get = (_, answer) => {
    answer(Object.assign(Readable.from([documents[document]]), { statusCode: 200 }));
    return { on() {} };
  };
  new SnsValidator().validate(body, (error) => (error ? fail(error) : pass()));
})], ({ set, after, unsigned, url = SNS + PEM, pair = rsaKey, document = "sns.pem", edit = (text) => text }) => {
  const message = { Type: "Notification", MessageId: MESSAGE_ID, TopicArn: TOPIC, Subject: "Paid", Message: '{"name":"Zoë"}\n',
    Timestamp: iso(NOW - 2), SignatureVersion: "1", SigningCertURL: url, ...set };
  const names = ["Message", "MessageId", "Subject", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type"];
  const signed = names.filter((name) => name !== unsigned && message[name] !== undefined).map((name) => `${name}\n${message[name]}\n`);
  const Signature = sign(message.SignatureVersion === "1" ? "sha1" : "sha256", Buffer.from(signed.join("")), pair.privateKey).toString("base64");
  const headers = [["Content-Type", "text/plain; charset=UTF-8"], ["x-amz-sns-message-type", message.Type], ["x-amz-sns-topic-arn", TOPIC]];
  return { id: MESSAGE_ID, type: message.Type, calls: [url], document, headers, body: edit(JSON.stringify({ ...message, Signature, ...after })) };
}, [
  ["valid", "ok"],
  ["version_2", "ok", { set: { SignatureVersion: "2" } }],
  ["regional_certificate", "ok", { document: "sns-regional.pem" }],
  ["no_subject", "ok", { set: { Subject: undefined } }],
  ["null_subject", "ok", { set: { Subject: null }, unsigned: "Subject" }],
  ["escaped_name", "ok", { edit: (text) => text.replace('"MessageId"', '"Message\\u0049d"') }],
  ["unsigned_members_cause_no_call", "ok", { after: { UnsubscribeURL: `${SNS}/?Action=Unsubscribe`, MessageAttributes: {} } }],
  ["subscribe_url_in_a_notification", "ok", { after: { SubscribeURL: SUBSCRIBE } }],
  ["subscription", "handshake", { ...confirming("SubscriptionConfirmation"), calls: [SNS + PEM, SUBSCRIBE] }],
  ["unsubscription_is_not_visited", "ok", confirming("UnsubscribeConfirmation")],
  ["unsubscription_without_token", "bad_signature", { ...confirming("UnsubscribeConfirmation"), unsigned: "Token" }],
  ["forged_subscription", "bad_signature", { ...confirming("SubscriptionConfirmation"), pair: otherRsa }],
  ["subscription_to_another_topic", "unknown_sender", { ...confirming("SubscriptionConfirmation", { TopicArn: TOPIC.replace("123", "999") }), ...unfetched }],
  ["subscribe_url_elsewhere", "malformed_header", { ...confirming("SubscriptionConfirmation", { SubscribeURL: `${SNS}.other.example/` }), ...unfetched }],
  ["other_topic", "unknown_sender", { set: { TopicArn: `${TOPIC}-2` }, ...unfetched }],
  ["signed_null_subject", "bad_signature", { set: { Subject: null } }],
  ["changed_message", "bad_signature", { after: { Message: "{}" } }],
  ["subject_moved_into_the_id", "malformed_header", { after: { MessageId: `${MESSAGE_ID}\nSubject\nPaid`, Subject: undefined } }],
  ["id_moved_into_the_subject", "malformed_header", { set: { Message: "a\nMessageId\nb\nSubject\nc", Subject: undefined },
    after: { Message: "a", MessageId: "b", Subject: `c\nMessageId\n${MESSAGE_ID}` } }],
  ["repeated_member", "malformed_header", { edit: (text) => text.replace("{", '{"Message":"forged",'), ...unfetched }],
  ["version_3", "malformed_header", { set: { SignatureVersion: "3" }, ...unfetched }],
  ["raw_delivery", "missing_header", { edit: () => '{"name":"Zoë"}', ...unfetched }],
  ["s3_bucket", "bad_signature", at(`https://sns.s3-us-west-2.amazonaws.com${PEM}`)],
  ["other_region", "bad_signature", at(`https://sns.us-east-1.amazonaws.com${PEM}`)],
  ["host_as_user", "bad_signature", at(`${SNS}@other.example${PEM}`)],
  ["api_call", "bad_signature", at(`${SNS}/?Action=Unsubscribe&a=.pem`)],
  ["expired_certificate", "bad_signature", { url: `${SNS}/expired.pem`, document: "sns-expired.pem" }],
  ["certificate_of_another_name", "fetch_failed", { url: `${SNS}/foreign.pem`, document: "foreign.pem" }],
]);

const listed = (kid, pair) => ({ ...jwk(pair), kid, alg: "RS256", use: "sig" });
keep("google.json", JSON.stringify({ keys: [listed("older", otherRsa), listed("newer", rsaKey)] }));
keep("google-before.json", JSON.stringify({ keys: [listed("older", otherRsa)] }));
const AUDIENCE = "https://example.com/in/push";
const ACCOUNT = "push@shop.iam.gserviceaccount.com";
await vectors("google_pubsub", ["google-auth-library@10", async ({ headers }) => {
  const pem = (pair) => pair.publicKey.export({ type: "spki", format: "pem" });
  const RealDate = Date;
  globalThis.Date = class extends RealDate { constructor() { super(NOW * 1000); } };
  const token = headers.find(([name]) => name === "Authorization")?.[1].slice(7);
  await new OAuth2Client()
    .verifySignedJwtWithCertsAsync(token, { older: pem(otherRsa), newer: pem(rsaKey) }, AUDIENCE, ["accounts.google.com", "https://accounts.google.com"])
    .finally(() => (globalThis.Date = RealDate));
}], ({ header, claims, age = 2, pair = rsaKey, document = "google.json", more = [], body, isBare }) => {
  const token = jws({ alg: "RS256", kid: "newer", typ: "JWT", ...header }, { iss: "https://accounts.google.com", aud: AUDIENCE, email: ACCOUNT,
    email_verified: true, sub: "113774264463038321964", iat: NOW - age, exp: NOW - age + 3600, ...claims }, pair);
  body ??= JSON.stringify({ message: { data: "e30=", messageId: "2070443601311540", publishTime: iso(NOW - 2) }, subscription: "projects/shop/subscriptions/orders" });
  const headers = [JSON_TYPE, ...(isBare ? [] : [["Authorization", `Bearer ${token}`]]), ...more];
  return { id: "2070443601311540", calls: ["https://www.googleapis.com/oauth2/v3/certs"], document, headers, body };
}, [
  ["valid", "ok"],
  ["older_key", "ok", { header: { kid: "older" }, pair: otherRsa }],
  ["short_issuer", "ok", { claims: { iss: "accounts.google.com" } }],
  ["an_hour_old", "ok", { age: 3590 }],
  ["expired_within_skew", "ok", { age: 3890 }],
  ["unwrapped", "ok", { body: "plain text", more: [["x-goog-pubsub-message-id", "2070443601311540"]] }],
  ["token_names_a_key_url", "ok", { header: { jku: "https://other.example/keys" } }],
  ["expired", "too_old", { age: 3910 }],
  ["from_the_future", "too_new", { age: -310 }],
  ["other_account", "unknown_sender", { claims: { email: "push@other.iam.gserviceaccount.com" } }],
  ["no_account", "unknown_sender", { claims: { email: undefined } }],
  ["unverified_account", "unknown_sender", { claims: { email_verified: false } }],
  ["audience_from_host", "unknown_sender", { claims: { aud: "https://other.example/in/push" }, more: [["Host", "other.example"]] }],
  ["other_issuer", "malformed_header", { claims: { iss: "https://other.example" }, ...unfetched }],
  ["no_expiry", "malformed_header", { claims: { exp: undefined }, ...unfetched }],
  ["algorithm_none", "malformed_header", { header: { alg: "none" }, ...unfetched }],
  ["public_key_as_hmac_key", "malformed_header", { header: { alg: "HS256" }, ...unfetched }],
  ["other_key", "bad_signature", { pair: otherRsa }],
  ["unlisted_key", "fetch_failed", { header: { kid: "newest" } }],
  ["no_token", "missing_header", { isBare: true, ...unfetched }],
]);

const KID = "6c5516e1-92dc-479e-a8ff-5a51992e0001";
const answer = (expired_at) => JSON.stringify({ key: { ...jwk(ecKey), alg: "ES256", kid: KID, use: "sig", created_at: NOW - 99 * DAY, expired_at }, request_id: "RZ6Omi1bzzwDaLo" });
keep("plaid.json", answer(null));
keep("plaid-expired.json", answer(NOW - DAY));
keep("plaid.pem", (await certificate("Test key", ecKey)).pem);
const sha256 = (text) => createHash("sha256").update(text).digest("hex");
await vectors("plaid", ["jose@5", async ({ headers, body }) => {
  const options = { algorithms: ["ES256"], maxTokenAge: 300, currentDate: new Date(NOW * 1000) };
  const { payload } = await jose.jwtVerify(headers[1][1], ecKey.publicKey, options);
  if (payload.request_body_sha256 !== sha256(body)) throw new Error("another body");
}], ({ header, age = 2, pair = ecKey, encoding, environment = "production", document = "plaid.json", edit = (text) => text }) => {
  const body = JSON.stringify({ environment, item_id: "wz666MBjYWTp2PDzzggYhM6oWWmBb", webhook_code: "SYNC_UPDATES_AVAILABLE", webhook_type: "TRANSACTIONS" }, null, 2);
  const token = jws({ alg: "ES256", kid: KID, typ: "JWT", ...header }, { iat: NOW - age, request_body_sha256: sha256(body) }, pair, encoding);
  return { type: "TRANSACTIONS.SYNC_UPDATES_AVAILABLE", calls: ["https://production.plaid.com/webhook_verification_key/get"], document,
    headers: [JSON_TYPE, ["Plaid-Verification", token]], body: edit(body) };
}, [
  ["valid", "ok"],
  ["too_old", "too_old", { age: 301 }],
  ["changed_body", "bad_signature", { edit: (text) => text.replace("wz666", "wz777") }],
  ["reserialised", "bad_signature", { edit: (text) => JSON.stringify(JSON.parse(text)) }],
  ["der_signature", "bad_signature", { encoding: "der" }],
  ["other_key", "bad_signature", { pair: otherEc }],
  ["expired_key", "bad_signature", { document: "plaid-expired.json" }],
  ["sandbox_in_production", "unknown_sender", { environment: "sandbox" }],
  ["algorithm_none", "malformed_header", { header: { alg: "none" }, ...unfetched }],
  ["public_key_as_hmac_key", "malformed_header", { header: { alg: "HS256" }, ...unfetched }],
  ["no_key_id", "malformed_header", { header: { kid: undefined }, ...unfetched }],
  ["answer_for_another_key_id", "fetch_failed", { header: { kid: "another" } }],
]);

const [INTERMEDIATE, LEAF] = ["1.2.840.113635.100.6.2.1", "1.2.840.113635.100.6.11.1"];
const root = await certificate("Test root", ec(), { isCa: true });
async function chain({ top = root, middle, end } = {}) {
  const intermediate = await certificate("Test intermediate", ec(), { issuer: top, isCa: true, mark: INTERMEDIATE, ...middle });
  return [await certificate("Test leaf", ecKey, { issuer: intermediate, mark: LEAF, ...end }), intermediate, top];
}
const usual = await chain();
keep("apple-root.pem", root.pem);
keep("apple-private.pem", privatePem(ecKey) + usual.map(({ pem }) => pem).join(""));
const APP = { bundleId: "com.example.app", appAppleId: 1234, environment: "Production" };
const TOKEN = { ...APP, environment: undefined, externalPurchaseId: "b2158121" };
const UUID = "9ad56bd2-0bc6-42e0-af24-fd996d87a1e6";
await vectors("apple", ["@apple/app-store-server-library@3.1.0", async ({ body }) => {
  const verifier = new SignedDataVerifier([new X509Certificate(root.pem).raw], false, APP.environment, APP.bundleId, APP.appAppleId);
  await verifier.verifyAndDecodeNotification(JSON.parse(body).signedPayload);
}], ({ x5c = usual, header, section = "data", app, age = 2, pair = ecKey, edit = (text) => text }) => {
  const claims = { notificationType: "SUBSCRIBED", subtype: "INITIAL_BUY", notificationUUID: UUID, version: "2.0", signedDate: (NOW - age) * 1000, [section]: { ...APP, ...app } };
  const signedPayload = jws({ alg: "ES256", x5c: x5c.map(({ base64 }) => base64), ...header }, claims, pair);
  return { id: UUID, type: "SUBSCRIBED.INITIAL_BUY", calls: [], document: null, headers: [JSON_TYPE], body: edit(JSON.stringify({ signedPayload })) };
}, [
  ["valid", "ok"],
  ["summary", "ok", { section: "summary" }],
  ["app_data", "ok", { section: "appData" }],
  ["external_purchase_token", "ok", { section: "externalPurchaseToken", app: TOKEN }],
  ["unsigned_id_beside_the_payload", "ok", { edit: (text) => text.replace("{", '{"notificationUUID":"forged",') }],
  ["retry_after_the_leaf_expired", "ok", { age: 6 * DAY, x5c: await chain({ end: { to: NOW - 5 * DAY } }) }],
  ["backdated_with_a_retired_leaf", "bad_signature", { age: 200 * DAY, x5c: await chain({ end: { to: NOW - 100 * DAY } }) }],
  ["signed_after_the_leaf_expired", "bad_signature", { x5c: await chain({ end: EXPIRED }) }],
  ["expired_intermediate", "bad_signature", { x5c: await chain({ middle: EXPIRED }) }],
  ["other_key", "bad_signature", { pair: otherEc }],
  ["brings_its_own_root", "bad_signature", { x5c: await chain({ top: await certificate("Test root", ec(), { isCa: true }) }) }],
  ["unmarked_intermediate", "bad_signature", { x5c: await chain({ middle: { mark: undefined } }) }],
  ["unmarked_leaf", "bad_signature", { x5c: await chain({ end: { mark: undefined } }) }],
  ["intermediate_is_no_ca", "bad_signature", { x5c: await chain({ middle: { isCa: false } }) }],
  ["leaf_directly_under_the_root", "bad_signature", { x5c: await chain({ end: { issuer: root } }) }],
  ["two_certificates", "malformed_header", { x5c: usual.slice(0, 2) }],
  ["algorithm_none", "malformed_header", { header: { alg: "none" } }],
  ["repeated_payload", "malformed_header", { edit: (text) => text.replace("{", '{"signedPayload":"a.b.c",') }],
  ["version_1", "missing_header", { edit: () => '{"notification_type":"INITIAL_BUY"}' }],
  ["other_bundle", "unknown_sender", { app: { bundleId: "com.example.other" } }],
  ["other_apple_id", "unknown_sender", { app: { appAppleId: 4321 } }],
  ["sandbox_in_production", "unknown_sender", { app: { environment: "Sandbox" } }],
  ["xcode_in_production", "unknown_sender", { app: { environment: "Xcode" } }],
  ["sandbox_token_in_production", "unknown_sender", { section: "externalPurchaseToken", app: { ...TOKEN, externalPurchaseId: "SANDBOX_b2158121" } }],
  ["names_no_app", "unknown_sender", { section: "unknown" }],
]);

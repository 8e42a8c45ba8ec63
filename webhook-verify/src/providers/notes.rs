//! What people should know about each provider, beyond what its rules enforce. The manual's tables and
//! `webhook providers NAME` are made from it.

/// What a [`Note`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Topic {
    /// What to give as the secret, where that is not just the text that the provider shows.
    Secret,
    /// How it tests an endpoint, and what that gets.
    Handshake,
    /// What two requests must share to be one event, where that is not just the id or the bytes.
    Identity,
    /// Which answers it retries.
    Retries,
    /// When it stops sending to an endpoint.
    Disabling,
    /// The requests whose answer it acts on, which need inline mode.
    Inline,
    /// Anything else that a receiver must heed.
    Caution,
    /// A fact for which no statement of the provider's was found, and what was chosen.
    Unconfirmed,
}

/// One fact about some providers.
#[derive(Debug, Clone, Copy)]
pub struct Note {
    topic: Topic,
    /// Their names, with spaces between.
    providers: &'static str,
    text: &'static str,
}

impl Note {
    /// What it is about.
    pub fn topic(&self) -> Topic {
        self.topic
    }

    /// The names of the providers that it is true of.
    pub fn providers(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.providers.split(' ')
    }

    /// The fact, in Markdown on one line.
    pub fn text(&self) -> &'static str {
        self.text
    }
}

/// Every note, by topic.
pub fn notes() -> impl Iterator<Item = Note> {
    let topics = [
        (Topic::Secret, SECRET),
        (Topic::Handshake, HANDSHAKE),
        (Topic::Identity, IDENTITY),
        (Topic::Retries, RETRIES),
        (Topic::Disabling, DISABLING),
        (Topic::Inline, INLINE),
        (Topic::Caution, CAUTION),
        (Topic::Unconfirmed, UNCONFIRMED),
    ];
    topics.into_iter().flat_map(|(topic, rows)| {
        rows.iter().map(move |&(providers, text)| Note { topic, providers, text })
    })
}

/// The notes on one topic about the provider of this name.
pub fn notes_on(name: &str, topic: Topic) -> impl Iterator<Item = &'static str> {
    let applies = move |note: &Note| note.topic == topic && note.providers().any(|it| it == name);
    notes().filter(applies).map(|note| note.text)
}

type Rows = &'static [(&'static str, &'static str)];

const SECRET: Rows = &[
    ("apple google_pubsub paypal sns", "None: the source says what it expects instead"),
    ("plaid", "The API secret, with which its keys are fetched"),
    (
        "anthropic clerk gitlab_signed openai replicate resend standard svix",
        "`whsec_` and base64 for `v1`; or `whpk_` and an Ed25519 public key for `v1a`",
    ),
    ("adyen adyen_platform", "The HMAC key, in hex"),
    ("basic chargebee", "The user, a colon and the password"),
    ("braintree", "The API's public key, a colon and its private key"),
    ("discord discord_interactions", "The application's public key, in hex"),
    ("dropbox meta trello", "The app's secret"),
    ("flutterwave", "The secret hash"),
    ("hubspot intercom sentry", "The app's client secret"),
    ("line", "The channel secret"),
    (
        "notion",
        "The subscription's verification token. Until its handshake has brought that, use any \
         long random text",
    ),
    ("paystack", "The account's secret API key"),
    (
        "polar",
        "The whole secret, of either kind. One that starts with `whsec_` is tried both decoded \
         and as text",
    ),
    ("quickbooks", "The verifier token"),
    ("sendgrid", "The verification key, in base64 or PEM"),
    ("supabase", "The secret as it is shown, with or without its `v1,`"),
    ("telegram", "The `secret_token` that you gave to `setWebhook`, not the bot's token"),
    ("token", "The token, without `Bearer`"),
    ("twilio", "The auth token, or a shared key's secret"),
    ("wise", "Wise's public key for the environment, in PEM or base64"),
    (
        "woocommerce",
        "The webhook's secret. Avoid `&`, `<`, `>` and quotes in it, since WooCommerce decodes \
         HTML escapes first",
    ),
    (
        "zendesk",
        "The signing secret. Never give the public one that signs the tests of an unsaved webhook",
    ),
];

const HANDSHAKE: Rows = &[
    (
        "braintree",
        "An unsigned `GET` with a `bt_challenge` of 20 to 32 hex digits gets the public key and \
         an HMAC. A source that looks up its secrets refuses it",
    ),
    (
        "discord discord_interactions",
        "A signed `type` 0 with no `event` gets an empty 204, and `type` 1 gets `{\"type\":1}`",
    ),
    ("dropbox", "An unsigned `GET` gets its `challenge` back, as plain text with `nosniff`"),
    ("intercom trello", "A `HEAD` gets an empty 200"),
    ("line", "A signed empty batch gets an empty 200"),
    (
        "meta",
        "A `GET` gets its `hub.challenge` back if it has the source's verify token, and otherwise \
         401",
    ),
    (
        "notion",
        "A `verification_token` gets an empty 200. It is never logged or adopted: to read it, name \
         a file in `verification_token_to` (`Source::on_offered_secret`) while you subscribe. \
         Enter it at Notion, and once Notion has taken it, make it the source's secret",
    ),
    (
        "slack",
        "A signed `url_verification` gets its challenge back. A form with `ssl_check=1`, signed \
         or not, gets an empty 200",
    ),
    ("twitch", "A signed body with a `challenge` and no event gets the bare challenge"),
    (
        "wise",
        "A signed request with `X-Test-Notification: true` that fails `require` gets an empty 200, \
         and is not stored",
    ),
    ("woocommerce", "An unsigned `webhook_id=N` gets an empty 200"),
    (
        "xero",
        "Its \"intent to receive\" sends empty batches. A signed one gets an empty 200, and the \
         others an empty 401",
    ),
    (
        "zoom",
        "A signed `endpoint.url_validation` gets its token and that token's HMAC, under the \
         secret that signed",
    ),
    (
        "sns",
        "A verified `SubscriptionConfirmation` for an expected topic has its `SubscribeURL` called",
    ),
];

const IDENTITY: Rows = &[
    ("adyen", "The eight signed fields, since it has no id"),
    ("bitbucket", "The id and `X-Hook-UUID`"),
    ("braintree", "The XML, however the form spells it"),
    ("docusign", "Every member but `retryCount`"),
    (
        "dropbox",
        "Nothing: every request is a new event, since later changes to an account have the same \
         bytes",
    ),
    (
        "github",
        "The id and `X-GitHub-Hook-ID`, since each app or hook gets an event under the same id",
    ),
    (
        "hubspot",
        "Every member but `attemptNumber`, since its ids can repeat. Outside a batch, the bytes and \
         the signed time, since a workflow repeats itself; or the bytes alone, if they hold a \
         `callbackId`. With `deduplicate = true`, always the bytes alone",
    ),
    (
        "linear razorpay wise",
        "The id, or the bytes. The id is not signed, but the body holds its own time",
    ),
    (
        "mailgun",
        "The event's id, time and type, or the signed token. A form has no id, so its bytes or \
         its token",
    ),
    ("mercadopago", "The id, type, action and `data.id`, or the signed `x-request-id`"),
    ("netlify", "The bytes and `X-Netlify-Event`"),
    ("quickbooks", "The id, `source` and company. In the legacy envelope, the bytes"),
    ("sendgrid", "The id; with the sample id `sg_event_id`, every member"),
    ("sentry", "The bytes and `Sentry-Hook-Resource`. `Request-ID` changes on a retry"),
    ("slack", "The id and `/api_app_id`, since two apps can get a message under the same id"),
    (
        "stripe",
        "The id; with a test id that ends in `_00000000000000`, every member but \
         `pending_webhooks`",
    ),
    ("supabase", "The id, which changes with each attempt, so a retry is a new event"),
    (
        "telegram",
        "Every member, since each bot counts its own ids and starts again after a quiet week",
    ),
    ("trello", "The id and `/model/id`, since overlapping hooks get the same action"),
    (
        "woocommerce",
        "The bytes, shop, topic and delivery id. Different events of one second share that id",
    ),
    ("xero", "The organisation, resource, category, type and time, since it has no id"),
    ("zendesk", "The invocation id, account and webhook. A trigger's `/id` may be a ticket's"),
    ("google_pubsub", "The id and the subscription. With no id, every request is a new event"),
    ("paypal", "The id, or the transmission id"),
    ("plaid", "The bytes and the signed second, since separate events can have the same bytes"),
];

const RETRIES: Rows = &[
    (
        "adyen adyen_platform airwallex braintree chargebee checkout clerk coinbase_commerce \
         lemonsqueezy linear paddle paystack polar razorpay resend shopify slack square stripe \
         svix telegram workos xero",
        "Any failure",
    ),
    (
        "bitbucket calendly discord dropbox mercadopago meta mollie mux notion openai quickbooks \
         sendgrid trello vercel wise",
        "Any failure, as far as is known",
    ),
    ("anthropic basic netlify replicate token twitch", "Not known"),
    ("discord_interactions gitea github gitlab gitlab_signed woocommerce", "None"),
    ("docusign", "Any failure, if acknowledgement is required in its settings"),
    ("flutterwave line", "Any failure, if retries are switched on"),
    ("gocardless", "Any failure, eight times"),
    ("hubspot", "Apps retry any failure. Workflows retry no 4xx but 429"),
    ("intercom", "Any failure, once. A 429 delays delivery by up to 2 h"),
    ("mailgun", "Any failure but 406. Delivery notifications are not retried"),
    ("pagerduty", "429, 5xx and timeouts"),
    ("sentry", "5xx and timeouts. Internal integrations appear to get no retry"),
    ("standard", "The sender's choice"),
    ("supabase", "Three attempts within the one deadline"),
    ("twilio", "As the URL's fragment says, within the one deadline"),
    ("typeform", "Any failure but 404 and 410"),
    (
        "zendesk",
        "Timeouts, 409, and a 429 or 503 with a `Retry-After` under 60 s, as ours is by default",
    ),
    ("zoom", "5xx and network errors"),
    ("apple", "Any failure, five times. The sandbox retries nothing"),
    ("google_pubsub paypal", "Any failure"),
    ("plaid", "5xx, 408, 425 and 429, by one copy of its manual; any failure, by another"),
    ("sns", "5xx and timeouts. A delivery policy can lengthen that to 1 h"),
];

const DISABLING: Rows = &[
    ("calendly", "After 24 h with no success. A 410 deletes it"),
    ("discord discord_interactions", "If it accepts one of Discord's deliberately bad signatures"),
    ("gitlab gitlab_signed", "For up to a day after 4 failures in a row, and for good after 40"),
    ("intercom standard trello", "At a 410"),
    ("meta", "Messenger is reported to unsubscribe after 1 h of failures"),
    ("pagerduty", "For 24 h, after 3 dropped events in a row"),
    ("polar", "After 10 failed deliveries in a row"),
    ("razorpay xero", "After 24 h of failures"),
    ("shopify", "It is reported to remove a subscription once the retries are used up"),
    ("telegram", "After lasting 410s"),
    ("twitch", "After repeated late answers"),
    ("typeform", "At once, at a 404 or 410, so never rename a live source"),
    ("woocommerce", "At the seventh failure in a row"),
    ("zoom", "After 6 failed handshakes in a row, which come every 72 h"),
    ("plaid", "It stops retrying once over 90% of a day's webhooks have failed"),
];

const INLINE: Rows = &[
    ("discord_interactions", "Interactions, unless you reply through the callback API"),
    (
        "hubspot",
        "Custom workflow actions, and cards. Give them a source of their own, since inline mode \
         answers an app's batch with 503",
    ),
    (
        "slack",
        "Interactive calls whose answer counts: a modal's errors, a menu's options, a command's \
         immediate reply",
    ),
    ("stripe", "Issuing's real-time authorisations. Your answer's `Stripe-Version` is relayed"),
    ("supabase", "Every auth hook"),
    ("telegram", "Updates that you answer with a method call in the reply"),
    ("twilio", "Voice calls, and messages that you answer with TwiML"),
];

const CAUTION: Rows = &[
    (
        "adyen",
        "Only eight fields of each item are signed: `pspReference`, `originalReference`, \
         `merchantAccountCode`, `merchantReference`, the amount's `value` and `currency`, \
         `eventCode` and `success`. Trust no other. A changed `success` is a new event. Every \
         item must verify, and none may repeat a signed field. Choose JSON in Adyen's settings: \
         forms and SOAP get 415. Success is `[accepted]`.",
    ),
    (
        "basic chargebee telegram token",
        "**Nothing is signed**: whoever sees one request can forge any event, so receive only \
         over TLS.",
    ),
    (
        "braintree",
        "The payload is the form as it came, which Braintree's SDKs parse. Its `bt_payload` is \
         XML in base64. A `check` is a test, and is stored like any event.",
    ),
    (
        "coinbase_commerce",
        "This is the older product, with charges. The Business Checkouts API is not covered.",
    ),
    (
        "discord",
        "For webhook events. `discord_interactions` differs in its success answer, a 202 that \
         promises a reply through the callback API.",
    ),
    (
        "flutterwave",
        "This is version 4, with an HMAC. Version 3 sends the secret itself: use `token` with \
         `token_header = \"verif-hash\"`, in a source of its own.",
    ),
    (
        "gitea",
        "It serves Forgejo too. A form with any field beside `payload` is refused. With `GET`, \
         the event is in the stored query.",
    ),
    (
        "gitlab",
        "The token is sent as it is and nothing is signed. From GitLab 19, prefer a signing token \
         and `gitlab_signed`.",
    ),
    ("gocardless", "A bad signature gets 401, where its reference suggests 498."),
    (
        "hubspot",
        "The older `X-HubSpot-Signature` is ignored. A workflow's single object or `GET` is one \
         event, with no id or type.",
    ),
    ("line", "An event's payload lacks the request's `destination`, so give each bot a source."),
    (
        "mailgun",
        "**The event is not signed**: a token vouches for whichever event reaches you with it \
         first, so receive only over TLS. A subaccount's event also verifies with its parent \
         account's key.",
    ),
    (
        "mercadopago",
        "**The body is not signed.** Trust only `data.id` in the stored query, and read that \
         resource from the API. A proxy must not replace `x-request-id`. QR-code notifications \
         have no signature, and are refused.",
    ),
    ("mollie", "Classic webhooks, which are an unsigned form with an id, are refused."),
    (
        "quickbooks",
        "The legacy envelope, with `eventNotifications`, stays one event with no id or type.",
    ),
    (
        "sendgrid",
        "Signed Inbound Parse works too. Its multipart form is one event, with no id or type.",
    ),
    (
        "shopify",
        "The shop's domain and the topic are not signed, and one secret serves all of an app's \
         shops.",
    ),
    (
        "standard",
        "`v2a` signatures and the `webhook-challenge` handshake, which some SDKs have and the \
         specification does not, are not supported.",
    ),
    (
        "twilio",
        "A form is signed without separators, so `Body=hi&From=1` and `Body=hiFrom1` share a \
         signature. Success is an empty TwiML `<Response/>`.",
    ),
    (
        "twitch",
        "A revocation has its subscription's type and no `event`. The kept \
         `Twitch-Eventsub-Message-Type` names it, and is not signed.",
    ),
    (
        "wise",
        "**One key signs for all of Wise's customers**, so any of them can have authentic events \
         sent to you. A source therefore needs `require`, with your subscriptions or your profile.",
    ),
    ("zendesk", "The query of a `GET` or `DELETE` is stored, but is not signed."),
    ("google_pubsub", "Its token does not cover the body, and serves for up to an hour."),
    (
        "paypal",
        "Only a CRC-32 of the body is signed. Read the resource from its API before you give value.",
    ),
    ("plaid", "Its token names no customer. Check that the item or user is yours."),
    (
        "sns",
        "`MessageAttributes` and `UnsubscribeURL` are not signed. Leave raw message delivery off.",
    ),
];

const UNCONFIRMED: Rows = &[
    (
        "discord mercadopago sendgrid zendesk zoom",
        "Whether a retry renews the signed time. The window spans the retries.",
    ),
    (
        "airwallex calendly hubspot linear mailgun mux twitch workos",
        "Whether a retry renews the signed time. The provider's own window stands. If a retry \
         keeps its first time, it gets 401 and the overview says \"authentic but too old\": then \
         raise `tolerance`.",
    ),
    (
        "bitbucket linear mux slack twilio wise zendesk",
        "Whether the id stays the same on a retry. If it changes, the event arrives twice.",
    ),
    (
        "calendly docusign lemonsqueezy meta netlify paystack sentry zoom",
        "Whether a retry has the same bytes. If they change, the event arrives twice.",
    ),
    (
        "calendly netlify paystack sentry",
        "Whether two events can have the same bytes. They would count as one; `deduplicate = \
         false` keeps both, and every retry too.",
    ),
    (
        "mailgun",
        "Whether ids are unique for more than a day, so the key also has the event's time; and \
         whether a form is retried with the same token.",
    ),
    (
        "meta slack square",
        "How long it retries: up to 7 days, 24 h and 72 h by some accounts, for Meta, Slack and \
         Square. Keys outlast the longest.",
    ),
    (
        "bitbucket docusign gocardless mollie openai polar quickbooks trello zendesk",
        "How long it retries. The figure is a cautious estimate, which only the alerts and the \
         choice of a default mode use.",
    ),
    (
        "anthropic netlify replicate twitch",
        "How long it retries. It is treated as if it never did.",
    ),
    (
        "airwallex anthropic bitbucket chargebee coinbase_commerce docusign lemonsqueezy mailgun \
         mollie netlify notion openai replicate sendgrid stripe telegram trello workos",
        "The deadline, which is taken as 15 s. If it is shorter, a retry is absorbed as a \
         duplicate.",
    ),
    (
        "meta twitch",
        "The deadline. Messenger is reported to wait 5 s, and Twitch says \"a few seconds\".",
    ),
    (
        "bitbucket flutterwave trello",
        "The form of the signature, which was seen only in quotations or old copies of the \
         provider's pages.",
    ),
    (
        "calendly checkout clerk docusign netlify",
        "The places of the type and the time, which come from samples.",
    ),
    (
        "hubspot",
        "Whether it decodes lower-case escapes such as `%3a` before it signs. They are left \
         alone, so register a URL with upper-case escapes.",
    ),
    ("mailgun shopify", "Whether Mailgun posts forms, and Shopify XML. Both are accepted."),
    ("braintree intercom notion", "Whether the handshake is still sent, or which answer it needs."),
    ("apple", "Its deadline, for which 15 s stands."),
    (
        "paypal",
        "Its deadline, for which 15 s stands; the host of its live certificates; and whether a \
         retry renews the signed time. The window spans the retries.",
    ),
    ("plaid", "Whether a retry is signed anew. Its own window stands."),
];

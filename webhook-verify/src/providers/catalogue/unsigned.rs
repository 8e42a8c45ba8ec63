//! The senders that sign nothing, and send a secret as it is.

use std::borrow::Cow;

use webhook_core::{ConfigError, Field, Provider, ProviderBuilder, Request, Text};

use super::{JSON, MIB, define, hours, seconds};
use crate::HmacScheme;
use crate::json::member_names;
use crate::schemes::{Credential, InHeader};

const AUTHORIZATION: &str = "Authorization";

fn sending(
    name: &str,
    header: impl Into<Cow<'static, str>>,
    credential: Credential,
) -> Result<ProviderBuilder, ConfigError> {
    let scheme = HmacScheme::new(header, "");
    let provider = scheme.provider_by(name, InHeader::new(scheme.layout()?, credential))?;
    Ok(match credential {
        Credential::Basic => provider.www_authenticate("Basic realm=\"webhooks\""),
        Credential::Bare | Credential::Bearer => provider,
    })
}

fn any_sender(
    name: &str,
    header: impl Into<Cow<'static, str>>,
    credential: Credential,
) -> Result<ProviderBuilder, ConfigError> {
    Ok(sending(name, header, credential)?.methods(&["POST", "PUT", "PATCH"]))
}

/// Any sender that sends `Authorization: Bearer SECRET`. Nothing is signed.
pub fn token() -> Provider {
    define(|| any_sender("token", AUTHORIZATION, Credential::Bearer))
}

/// Any sender that sends the bare secret in this header. Nothing is signed.
pub fn token_in(header: &str) -> Result<Provider, ConfigError> {
    any_sender("token", header.trim().to_owned(), Credential::Bare)?.build()
}

/// Any sender that uses HTTP Basic authentication. The secret is `user:password`, and nothing is signed.
pub fn basic() -> Provider {
    define(|| any_sender("basic", AUTHORIZATION, Credential::Basic))
}

/// Chargebee, whose secret is `user:password`. Nothing is signed.
pub fn chargebee() -> Provider {
    define(|| {
        Ok(sending("chargebee", AUTHORIZATION, Credential::Basic)?
            .media_types(&[JSON])
            .event_id(Field::json("/id"))
            .event_type(Field::json("/event_type"))
            .event_time(Field::json("/occurred_at"))
            .retry_horizon(hours(79)))
    })
}

/// GitLab with a secret token, which it sends as it is. Nothing is signed.
pub fn gitlab() -> Provider {
    let scheme = HmacScheme::new("X-Gitlab-Token", "").id_header("Idempotency-Key");
    let rule = || Ok::<_, ConfigError>(InHeader::new(scheme.layout()?, Credential::Bare));
    define(|| Ok(gitlab_facts(scheme.provider_by("gitlab", rule()?)?, None)))
}

pub(super) fn gitlab_facts(
    provider: ProviderBuilder,
    signed_time: Option<Field>,
) -> ProviderBuilder {
    let time = Field::json("/object_attributes/updated_at").or(Field::json("/updated_at"));
    let kind = || Field::json("/object_kind");
    let system =
        Field::json("/event_name").or(kind()).where_header("X-Gitlab-Event", "System Hook");
    provider
        .secret_headers(&["X-Gitlab-Token"])
        .object_scope([Field::header("X-Gitlab-Instance"), Field::json("/project/id")])
        .media_types(&[JSON])
        .max_body(25 * MIB)
        .event_type(system.or(Field::header("X-Gitlab-Event")).or(kind()))
        .event_time(signed_time.into_iter().fold(time, Field::or))
        .delivery_id(Field::header("X-Gitlab-Webhook-UUID"))
        .keep_headers(&["X-Gitlab-Event", "X-Gitlab-Event-UUID", "X-Gitlab-Instance"])
        .deadline(seconds(10))
}

/// Telegram's Bot API, with the `secret_token` that was given to `setWebhook`. Nothing is signed.
pub fn telegram() -> Provider {
    fn kind(request: &Request<'_>) -> Option<Text> {
        member_names(request.body())?.into_iter().find(|name| name != "update_id").map(Text::from)
    }
    let dates = ["edited_message/edit_date", "message/date", "channel_post/date"];
    let [edited, sent, posted] = dates.map(|date| Field::json(format!("/{date}")));
    define(|| {
        Ok(sending("telegram", "X-Telegram-Bot-Api-Secret-Token", Credential::Bare)?
            .media_types(&[JSON])
            .event_id(Field::json("/update_id"))
            // Each bot has its own sequence, which starts again after a quiet week.
            .ids_repeat()
            .event_type(Field::computed("the name of the other member", kind))
            .event_time(edited.or(sent).or(posted))
            .retry_horizon(hours(24)))
    })
}

//! Applications' tokens, which are portal links.

use std::time::Duration;

use serde::Deserialize;
use serde_json::json;

use super::applications;
use super::call::Call;
use super::error::{Answer, Error, Result, no_content, ok};
use crate::admin::operations::LinkTerms;

const USUAL_LIFETIME: Duration = Duration::from_hours(7 * 24);
const VIEWING: &str = "ViewBase";
/// What a link that is not read-only allows besides.
const CHANGING: [&str; 4] =
    ["ViewEndpointSecret", "ManageEndpointSecret", "CreateAttempts", "ManageEndpoint"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Grant {
    application: Option<applications::Fields>,
    expiry: Option<u64>,
    read_only: Option<bool>,
    capabilities: Option<Vec<String>>,
    feature_flags: Option<Vec<String>>,
}

impl Grant {
    fn is_read_only(&self) -> Result<bool> {
        let Some(asked) = &self.capabilities else { return Ok(self.read_only == Some(true)) };
        let has = |name: &str| asked.iter().any(|it| it == name);
        match (has(VIEWING), CHANGING.into_iter().filter(|name| has(name)).count()) {
            (true, _) if self.read_only == Some(true) => Ok(true),
            (true, 0) => Ok(true),
            (true, count) if count == CHANGING.len() => Ok(false),
            _ => Err(Error::invalid(
                "body.capabilities",
                format_args!("give {VIEWING} alone, or with all of {}", CHANGING.join(", ")),
            )),
        }
    }
}

pub(super) async fn grant(call: Call) -> Answer {
    let (operator, body) = (call.caller.operator()?, call.body::<Grant>()?);
    let is_read_only = body.is_read_only()?;
    let terms = LinkTerms::new(applications::ensure(&call, body.application).await?)
        .read_only(is_read_only)
        .lasting(body.expiry.map_or(USUAL_LIFETIME, Duration::from_secs))
        .feature_flags(body.feature_flags.unwrap_or_default());
    let link = operator.create_link(terms).await?;
    ok(json!({ "url": link.url.expose(), "token": link.token.expose() }))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Expiry {
    expiry: Option<u64>,
    session_ids: Option<Vec<String>>,
}

pub(super) async fn expire_all(call: Call) -> Answer {
    let (operator, body) = (call.caller.operator()?, call.body::<Expiry>()?);
    if body.expiry.is_some_and(|wait| wait > 0) || body.session_ids.is_some_and(|it| !it.is_empty())
    {
        let cause =
            "this server ends all of an application's tokens at once; give no expiry or sessionIds";
        return Err(Error::invalid("body", cause));
    }
    operator.revoke_links(&call.tenant().await?).await?;
    no_content()
}

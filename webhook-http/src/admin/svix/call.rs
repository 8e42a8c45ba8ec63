//! One request as a route sees it, and the records that its path names.
//!
//! As in Svix, fields and parameters that it does not know are ignored.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::SystemTime;

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use bytes::Bytes;
use http::{Extensions, StatusCode};
use serde::{Deserialize, Deserializer};
use webhook_core::store::{EndpointFilter, PublishedEntry, Tenants};
use webhook_core::{Endpoint, EndpointId, EventId, Tenant};

use super::error::{Error, Result, if_found};
use crate::admin::api::body::{self, MAX_JSON};
use crate::admin::api::values::parse_time;
use crate::admin::operations::{Caller, PageRequest, id_for_uid};

pub(super) struct Call {
    pub(super) caller: Caller,
    path: BTreeMap<String, String>,
    query: Vec<(String, String)>,
    body: Bytes,
}

pub(super) fn caller_of(extensions: &Extensions) -> Result<Caller> {
    let caller = extensions.get().cloned();
    caller.ok_or_else(|| Error::new(StatusCode::FORBIDDEN, "the request was not authorised"))
}

impl<S: Sync> FromRequest<S> for Call {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        Self::read(request, MAX_JSON).await
    }
}

impl Call {
    pub(super) async fn read(request: Request, limit: usize) -> Result<Self> {
        let (mut head, body) = request.into_parts();
        let path = RawPathParams::from_request_parts(&mut head, &()).await;
        let path = path.map_err(|_| Error::not_found("path"))?;
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes());
        Ok(Self {
            caller: caller_of(&head.extensions)?,
            path: path.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            query: query.into_owned().collect(),
            body: body::read(Request::from_parts(head, body), limit).await?,
        })
    }

    /// An empty body counts as `{}`.
    pub(super) fn body<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let text = self.body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.body).trim_ascii();
        let malformed = |path: &str, cause: &dyn std::fmt::Display| {
            Error::invalid_as("value_error.jsondecode", &format!("body.{path}"), cause)
        };
        let text = match text {
            b"" | b"null" => b"{}",
            [b'{', ..] => text,
            _ => return Err(malformed("", &"the body must be a JSON object")),
        };
        // Tracking the path costs time, so it is done only to explain a failure.
        serde_json::from_slice(text).map_err(|cause| {
            let again = &mut serde_json::Deserializer::from_slice(text);
            let path = serde_path_to_error::deserialize::<_, T>(again).err();
            malformed(&path.map(|it| it.path().to_string()).unwrap_or_default(), &cause)
        })
    }

    pub(super) fn segment(&self, name: &str) -> &str {
        self.path.get(name).map_or("", String::as_str)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(it, value)| it == name && !value.is_empty()).map(|(_, it)| &**it)
    }

    pub(super) fn parameter<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.text(name).map(|text| text.to_ascii_lowercase().parse()).transpose();
        parsed.map_err(|_| bad_query(name, "it has the wrong form"))
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.parameter(name)?.unwrap_or(default))
    }

    pub(super) fn time(&self, name: &str) -> Result<Option<SystemTime>> {
        self.text(name).map(parse_time).transpose().map_err(|cause| bad_query(name, cause))
    }

    /// The values of a parameter that is repeated, has commas, or is written `name[]` or `name[0]`.
    pub(super) fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        let given = self.query.iter().filter(move |(it, _)| it.split('[').next() == Some(name));
        given.flat_map(|(_, value)| value.split(',')).map(str::trim).filter(|it| !it.is_empty())
    }

    pub(super) async fn tenant(&self) -> Result<Tenant> {
        if_found(self.caller.tenant_named(self.segment("app")).await)?
            .ok_or_else(|| Error::not_found("application"))
    }

    pub(super) async fn endpoint(&self) -> Result<Endpoint> {
        self.endpoint_named(&self.tenant().await?, self.segment("ep")).await
    }

    pub(super) async fn endpoint_named(&self, tenant: &Tenant, name: &str) -> Result<Endpoint> {
        let mut filter = EndpointFilter::new(Tenants::One(tenant.clone()));
        match EndpointId::new(name).ok().filter(|_| name.starts_with("ep_")) {
            Some(id) => filter.id = Some(id),
            None if name.contains(char::is_control) => return Err(Error::not_found("endpoint")),
            None => filter.uid = Some(name.to_owned()),
        }
        let mut found =
            self.caller.list_endpoints(filter, PageRequest { limit: 2, cursor: None }).await?;
        found.records.pop().ok_or_else(|| Error::not_found("endpoint"))
    }

    pub(super) async fn message(&self) -> Result<PublishedEntry> {
        self.message_named(&self.tenant().await?, self.segment("msg")).await
    }

    pub(super) async fn message_named(
        &self,
        tenant: &Tenant,
        name: &str,
    ) -> Result<PublishedEntry> {
        let by_uid = (!name.starts_with("msg_")).then(|| id_for_uid(tenant, name));
        for id in by_uid.into_iter().chain(EventId::new(name).ok()) {
            if let Some(found) = if_found(self.caller.published(Some(tenant.clone()), id).await)? {
                return Ok(found);
            }
        }
        Err(Error::not_found("message"))
    }
}

pub(super) fn bad_query(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::bad_request("generic_error", format_args!("the parameter {name} is not valid: {cause}"))
}

/// A field of a PATCH: absent, null, or a value.
pub(super) type Nullable<T> = Option<Option<T>>;

/// Reads a [`Nullable`] field that is there.
pub(super) fn present<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<Nullable<T>, D::Error> {
    Option::deserialize(from).map(Some)
}

/// Checks a name that goes into paths. Where ids start with a prefix, it may not.
pub(super) fn check_name(field: &str, name: Option<&str>, id_prefix: Option<&str>) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let cause = match id_prefix.filter(|prefix| name.starts_with(prefix)) {
        Some(prefix) => format!("it cannot start with {prefix}"),
        None if (1..=256).contains(&name.len()) && name.bytes().all(is_allowed) => return Ok(()),
        None => "it must be 1 to 256 ASCII letters, digits, `-`, `_` or `.`".to_owned(),
    };
    Err(Error::invalid(&format!("body.{field}"), cause))
}

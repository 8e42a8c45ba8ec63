//! Applications, which are tenants with their profiles.

use std::collections::BTreeMap;

use http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use webhook_core::Tenant;
use webhook_retry::{Directory, TenantDetails, TenantProfile};

use super::call::{Call, Nullable, check_name, present};
use super::error::{Answer, Error, Result, answer, if_found, no_content, ok};
use super::lists::{Paging, Window, lost_iterator};
use crate::admin::api::values::Time;
use crate::admin::operations::{Intent, OperationError};

/// The body of a POST, PUT or PATCH.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Fields {
    name: Option<String>,
    #[serde(default, deserialize_with = "present")]
    uid: Nullable<String>,
    #[serde(default, deserialize_with = "present")]
    metadata: Nullable<BTreeMap<String, String>>,
    throttle_rate: Option<u32>,
    rate_limit: Option<u32>,
}

impl Fields {
    fn check(&self) -> Result<()> {
        if self.throttle_rate.or(self.rate_limit).is_some() {
            let cause = "this server limits endpoints, not applications; set it on each endpoint";
            return Err(Error::invalid("body.throttleRate", cause));
        }
        check_name("uid", self.uid.as_ref().and_then(Option::as_deref), Some("app_"))
    }

    fn whole(self) -> Result<TenantDetails> {
        self.check()?;
        let missing = || Error::invalid_as("value_error.jsondecode", "body.name", "it is missing");
        let (uid, metadata) = (self.uid.flatten(), self.metadata.flatten().unwrap_or_default());
        let mut details = TenantDetails::new(self.name.ok_or_else(missing)?);
        (details.uid, details.metadata) = (uid, metadata);
        Ok(details)
    }
}

fn shown(TenantProfile { id, details, created_at, updated_at, .. }: TenantProfile) -> Value {
    let mut shown = json!({
        "id": id, "name": details.name, "metadata": details.metadata, "throttleRate": null,
        "rateLimit": null, "createdAt": Time(created_at), "updatedAt": Time(updated_at),
    });
    if let Some(uid) = details.uid {
        shown["uid"] = uid.into();
    }
    shown
}

async fn find(call: &Call) -> Result<TenantProfile> {
    if_found(call.caller.find_tenant(call.segment("app")).await)?
        .ok_or_else(|| Error::not_found("application"))
}

pub(super) async fn list(call: Call) -> Answer {
    let (operator, paging) = (call.caller.operator()?, Paging::ordered(&call, false)?);
    for kind in ["no", "disabled", "svix_play"] {
        let name = format!("exclude_apps_with_{kind}_endpoints");
        if call.flag(&name, false)? {
            return Err(Error::invalid(&format!("query.{name}"), "this server lacks this filter"));
        }
    }
    let found = match operator
        .list_tenants(paging.past.as_deref(), paging.goes_down(), paging.limit + 1)
        .await
    {
        Err(OperationError::Invalid(_)) => return Err(lost_iterator()),
        found => found?,
    };
    let mut window = Window::new(paging, None);
    found.into_iter().for_each(|it| window.offer(it.id.clone(), it.id.clone(), it));
    window.answer(shown)
}

/// Adds the application, or finds the one that has its uid. It answers whether it was added.
async fn get_or_add(call: &Call, details: TenantDetails) -> Result<(TenantProfile, bool)> {
    let operator = call.caller.operator()?;
    call.caller.allow(Intent::Change)?;
    match (details.uid.clone(), operator.add_tenant(None, details).await) {
        (Some(uid), Err(OperationError::UidTaken(_))) => {
            Ok((call.caller.find_tenant(&uid).await?, false))
        }
        (_, added) => Ok((added?, true)),
    }
}

/// The tenant of the path's application, which is added first if the body describes it.
pub(super) async fn ensure(call: &Call, described: Option<Fields>) -> Result<Tenant> {
    let Some(described) = described else { return call.tenant().await };
    if let Some(tenant) = if_found(call.tenant().await)? {
        return Ok(tenant);
    }
    let details = described.whole()?;
    let kind = match details.uid.as_deref() {
        None => "application_uid_missing",
        Some(uid) if uid != call.segment("app") => "application_uid_mismatch",
        Some(_) => return Ok(get_or_add(call, details).await?.0.tenant),
    };
    Err(Error::invalid_as(kind, "body.application.uid", "it must be the uid in the path"))
}

pub(super) async fn create(call: Call) -> Answer {
    call.caller.operator()?;
    let may_exist = call.flag("get_if_exists", false)?;
    match get_or_add(&call, call.body::<Fields>()?.whole()?).await? {
        (added, true) => answer(StatusCode::CREATED, shown(added)),
        (known, false) if may_exist => ok(shown(known)),
        _ => Err(Error::new(StatusCode::CONFLICT, "an application has this uid already")),
    }
}

pub(super) async fn get(call: Call) -> Answer {
    ok(shown(find(&call).await?))
}

pub(super) async fn put(call: Call) -> Answer {
    let (operator, new) = (call.caller.operator()?, call.body::<Fields>()?.whole()?);
    match if_found(find(&call).await)? {
        Some(old) => ok(shown(operator.describe(&old.id, |it| it.clone_from(&new)).await?)),
        None => {
            // An application that is copied from Svix keeps its id, which its owner has stored.
            let id = Some(call.segment("app")).filter(|name| Directory::is_id(name));
            answer(StatusCode::CREATED, shown(operator.add_tenant(id, new).await?))
        }
    }
}

pub(super) async fn patch(call: Call) -> Answer {
    let (operator, fields) = (call.caller.operator()?, call.body::<Fields>()?);
    fields.check()?;
    let change = |it: &mut TenantDetails| {
        fields.name.iter().for_each(|name| it.name.clone_from(name));
        fields.uid.iter().for_each(|uid| it.uid.clone_from(uid));
        fields.metadata.iter().for_each(|new| it.metadata = new.clone().unwrap_or_default());
    };
    ok(shown(operator.describe(&find(&call).await?.id, change).await?))
}

pub(super) async fn delete(call: Call) -> Answer {
    let operator = call.caller.operator()?;
    operator.erase_tenant(find(&call).await?.tenant).await?;
    no_content()
}

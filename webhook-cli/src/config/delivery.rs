//! The `[delivery]` table. Errors name the key within the table.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use webhook_kit::receive::Pattern;
use webhook_kit::send::NoticeKind;
use webhook_kit::{AddressPolicy, DeliveryPolicy, Endpoints, HttpTransport, Sending};

use super::forward::{ForwardConfig, Target};
use super::values::{Count, Size, Timeout, Wait, header_name, schedule};
use super::{AtKey, Invalid, secrets, tls};

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct DeliveryConfig {
    pub(super) dispatch: bool,
    preset: Preset,
    retry: Option<Vec<Wait>>,
    timeout: Option<Timeout>,
    disable_after: Option<Count<1_000_000>>,
    honour_retry_after: Option<bool>,
    disable_on_gone: Option<bool>,
    lease: Timeout,
    concurrency: Count<10_000>,
    concurrency_per_endpoint: Count<10_000>,
    shutdown_grace: Wait,
    max_payload: Size,
    rotation_overlap: Wait,
    allow_networks: Vec<String>,
    ca_file: Vec<PathBuf>,
    proxy: Option<String>,
    proxy_env: Option<String>,
    event_id_header: Option<String>,
    header_prefixes: Option<Vec<String>>,
    send_trace_context: bool,
    pub(super) sealing_key_env: Option<Vec<String>>,
    pub(super) dangerously_store_secrets_in_clear: bool,
    notices: Option<NoticesConfig>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "kebab-case", variant_identifier)]
#[serde(expecting = "\"default\", \"standard-webhooks\" or \"svix\"")]
enum Preset {
    Default,
    StandardWebhooks,
    Svix,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table: { forward_to = \"URL\" }")]
struct NoticesConfig {
    forward_to: Option<String>,
    forward_secret_env: Option<Vec<String>>,
    #[serde(default)]
    forward_headers_env: BTreeMap<String, String>,
    #[serde(default)]
    dangerously_forward_unsigned: bool,
    #[serde(default)]
    log_only: bool,
    types: Option<Vec<String>>,
    failing_after: Option<Wait>,
}

/// The notices that this process takes.
pub(crate) struct Notices {
    pub(crate) kinds: BTreeSet<NoticeKind>,
    /// Without one, they are logged.
    pub(crate) target: Option<Target>,
}

impl Default for DeliveryConfig {
    fn default() -> Self {
        Self {
            dispatch: true,
            preset: Preset::Default,
            retry: None,
            timeout: None,
            disable_after: None,
            honour_retry_after: None,
            disable_on_gone: None,
            lease: Timeout::seconds(30),
            concurrency: Count(256),
            concurrency_per_endpoint: Count(16),
            shutdown_grace: Wait(Duration::from_secs(10)),
            max_payload: Size(5 << 20),
            rotation_overlap: Wait(Endpoints::DEFAULT_ROTATION_OVERLAP),
            allow_networks: Vec::new(),
            ca_file: Vec::new(),
            proxy: None,
            proxy_env: None,
            event_id_header: None,
            header_prefixes: None,
            send_trace_context: false,
            sealing_key_env: None,
            dangerously_store_secrets_in_clear: false,
            notices: None,
        }
    }
}

impl DeliveryConfig {
    pub(super) fn apply_to(
        &self,
        sending: Sending,
        usual_prefixes: &[&str],
    ) -> Result<Sending, Invalid> {
        let usual = || usual_prefixes.iter().map(|it| it.to_string()).collect();
        let prefixes = self.header_prefixes.clone().unwrap_or_else(usual);
        let (addresses, table) = (self.addresses()?, self.clone());
        let overlap = self.rotation_overlap.0;
        let sending = sending
            .dispatch(self.dispatch)
            .transport(self.transport(&addresses, &prefixes)?)
            .addresses(addresses)
            .header_prefixes(prefixes)
            .policy(self.policy())
            .max_payload(self.max_payload.0)
            .endpoints(move |endpoints| endpoints.rotation_overlap(overlap))
            .dispatcher(move |mut dispatcher| {
                if let Some(Wait(time)) = table.notices.and_then(|it| it.failing_after) {
                    dispatcher = dispatcher.failing_after(time);
                }
                dispatcher
                    .lease(table.lease.0)
                    .concurrency(table.concurrency.0)
                    .concurrency_per_endpoint(table.concurrency_per_endpoint.0)
                    .shutdown_grace(table.shutdown_grace.0)
            });
        Ok(self.event_id_header.iter().fold(sending, |sending, name| sending.event_id_header(name)))
    }

    fn policy(&self) -> DeliveryPolicy {
        let mut policy = match self.preset {
            Preset::Default => DeliveryPolicy::default(),
            Preset::StandardWebhooks => DeliveryPolicy::standard_webhooks(),
            Preset::Svix => DeliveryPolicy::svix(),
        };
        if let Some(waits) = &self.retry {
            policy = policy.retry(schedule(waits));
        }
        if let Some(Timeout(timeout)) = self.timeout {
            policy = policy.timeout(timeout);
        }
        if let Some(Count(deliveries)) = self.disable_after {
            policy = policy.disable_after(deliveries as u32);
        }
        if let Some(on) = self.honour_retry_after {
            policy = policy.honour_retry_after(on);
        }
        if let Some(on) = self.disable_on_gone {
            policy = policy.disable_on_gone(on);
        }
        policy
    }

    fn addresses(&self) -> Result<AddressPolicy, Invalid> {
        let allow = |policy: AddressPolicy, (index, network): (usize, &String)| {
            let problem = "must be one network or address, such as \"10.1.0.0/16\" or \"::1\"";
            policy.allow(network).map_err(|_| problem).at(format!("allow_networks[{index}]"))
        };
        self.allow_networks.iter().enumerate().try_fold(AddressPolicy::default(), allow)
    }

    /// The builder checks all its settings at once, so it is tried after each to find the key.
    fn transport(
        &self,
        addresses: &AddressPolicy,
        prefixes: &[String],
    ) -> Result<HttpTransport, Invalid> {
        let mut builder = HttpTransport::builder()
            .addresses(addresses.clone())
            .send_trace_context(self.send_trace_context);
        for (index, path) in self.ca_file.iter().enumerate() {
            builder =
                builder.root_certificates(tls::authorities(path).at(format!("ca_file[{index}]"))?);
        }
        builder.clone().build().map_err(|error| {
            let fix = "install the system's CA certificates, or list a PEM file of them here";
            Invalid::new("ca_file", format!("{error}; {fix}"))
        })?;
        if let Some((key, url)) = secrets::proxy(&self.proxy, &self.proxy_env, str::to_owned)? {
            builder = builder.proxy(url.expose());
            builder.clone().build().at(key)?;
        }
        let builder = builder.header_prefixes(prefixes);
        let transport = builder.clone().build().at("header_prefixes")?;
        let Some(name) = &self.event_id_header else { return Ok(transport) };
        let name = header_name(name).at("event_id_header")?;
        builder.event_id_header(name.as_str()).build().at("event_id_header")
    }

    pub(super) fn notices(&self, timeout: Duration) -> Result<Option<Notices>, Invalid> {
        let Some(notices) = self.notices.clone() else { return Ok(None) };
        let forward = ForwardConfig {
            forward_to: notices.forward_to,
            forward_secret_env: notices.forward_secret_env,
            forward_headers_env: notices.forward_headers_env,
            dangerously_forward_unsigned: notices.dangerously_forward_unsigned,
            ..ForwardConfig::default()
        };
        let target = forward.target(timeout)?;
        if target.is_some() == notices.log_only {
            return Err(Invalid::new("forward_to", "give either this or `log_only = true`"));
        }
        let kinds =
            notices.types.as_deref().map_or(Ok([NoticeKind::EndpointDisabled].into()), kinds);
        Ok(Some(Notices { kinds: kinds.at("types")?, target }))
    }
}

fn kinds(patterns: &[String]) -> Result<BTreeSet<NoticeKind>, String> {
    let named = |text: &String| {
        Vec::from_iter(Pattern::new(text.trim()).iter().flat_map(NoticeKind::named_by))
    };
    if patterns.is_empty() || patterns.iter().any(|text| named(text).is_empty()) {
        return Err(format!("list any of {}", NoticeKind::ALL.map(NoticeKind::as_str).join(", ")));
    }
    Ok(patterns.iter().flat_map(named).collect())
}

#[cfg(test)]
mod tests {
    use webhook_kit::RetryPolicy;

    use super::*;

    fn policy(table: &str) -> DeliveryPolicy {
        crate::config::parse::<DeliveryConfig>(table).unwrap().policy()
    }

    #[test]
    fn the_documented_defaults_are_the_published_policy() {
        let table =
            "retry = ['1m', '5m', '30m', '2h', '6h', '24h']\ntimeout = '10s'\ndisable_after = 10";
        assert_eq!([policy(""), policy(table)], [(); 2].map(|()| DeliveryPolicy::default()));
    }

    #[test]
    fn keys_override_the_preset() {
        let (preset, standard) =
            ("preset = 'standard-webhooks'", DeliveryPolicy::standard_webhooks());
        assert_eq!(policy(preset), standard);
        assert_eq!(policy("preset = 'svix'"), DeliveryPolicy::svix());
        assert_eq!(
            policy(&format!("{preset}\nretry = []\ndisable_on_gone = false")),
            standard.retry(RetryPolicy::schedule([])).disable_on_gone(false)
        );
    }
}

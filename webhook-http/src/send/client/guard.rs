//! The address guard, at the moment of connecting.

use std::net::{IpAddr, SocketAddr};

use webhook_retry::AddressPolicy;

use super::failure::Failure;
use super::lookups::Lookups;

/// The host's addresses that the policy allows, over HTTPS or not. Exactly those are dialled, so a
/// name cannot change its address between the check and the call.
pub(super) async fn allowed_addresses(
    lookups: &Lookups,
    host: &str,
    guard: Option<(&AddressPolicy, bool)>,
) -> Result<Vec<SocketAddr>, Failure> {
    let mut addresses = match host.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(address) => vec![(address, 0).into()],
        Err(_) => lookups.find(host).await?,
    };
    let mut failure = Failure::Dns("the name has no address".to_owned());
    if let Some((policy, is_https)) = guard {
        addresses.retain(|address| {
            let checked = policy.check_address(address.ip(), is_https);
            checked.map_err(|cause| failure = Failure::NotAllowed(cause)).is_ok()
        });
    }
    if addresses.is_empty() { Err(failure) } else { Ok(addresses) }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    /// Nothing is dialled: the name's addresses are made up, and only filtered.
    async fn allowed(found: &[&str], is_https: bool) -> Result<Vec<String>, String> {
        let found: Vec<_> = found.iter().map(|ip| (ip.parse().unwrap(), 0)).collect();
        let found: Vec<_> = found.into_iter().map(|(ip, port)| SocketAddr::new(ip, port)).collect();
        let lookups = Lookups::new(Arc::new(move |_| Ok(found.clone())), 1);
        let policy = AddressPolicy::default().allow("127.0.0.2").unwrap();
        match allowed_addresses(&lookups, "name", Some((&policy, is_https))).await {
            Ok(addresses) => Ok(addresses.iter().map(|a| a.ip().to_string()).collect()),
            Err(failure) => Err(failure.to_string()),
        }
    }

    #[tokio::test]
    async fn only_the_allowed_addresses_of_a_name_are_handed_on() {
        let mixed = ["127.0.0.1", "2000::1", "::1", "127.0.0.2"];
        assert_eq!(allowed(&mixed, true).await.unwrap(), ["2000::1", "127.0.0.2"]);
        assert_eq!(allowed(&mixed, false).await.unwrap(), ["127.0.0.2"]);
    }

    #[tokio::test]
    async fn a_name_with_no_allowed_address_says_why() {
        assert!(allowed(&["::1"], true).await.unwrap_err().contains("not public"));
        assert!(allowed(&["2000::1"], false).await.unwrap_err().contains("must use https"));
        assert!(allowed(&[], true).await.unwrap_err().starts_with("DNS lookup failed"));
    }
}

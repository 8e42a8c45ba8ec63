use std::net::SocketAddr;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use webhook_retry::AddressPolicy;

use super::failure::Failure;
use super::lookups::Lookups;

/// Hands the client only the addresses that the policy allows. The client dials exactly those, so
/// a name cannot change its address between the check and the call.
#[derive(Clone)]
pub(super) struct GuardedResolver {
    lookups: Lookups,
    policy: AddressPolicy,
    is_https: bool,
}

impl GuardedResolver {
    pub(super) fn new(lookups: Lookups, policy: AddressPolicy, is_https: bool) -> Self {
        Self { lookups, policy, is_https }
    }

    async fn allowed_addresses(&self, name: &str) -> Result<Vec<SocketAddr>, Failure> {
        let mut addresses = self.lookups.find(name).await?;
        let mut failure = Failure::Dns("the name has no address".to_owned());
        addresses.retain(|address| {
            let checked = self.policy.check_address(address.ip(), self.is_https);
            checked.map_err(|cause| failure = Failure::NotAllowed(cause)).is_ok()
        });
        if addresses.is_empty() { Err(failure) } else { Ok(addresses) }
    }
}

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let this = self.clone();
        Box::pin(async move {
            Ok(Box::new(this.allowed_addresses(name.as_str()).await?.into_iter()) as Addrs)
        })
    }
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
        match GuardedResolver::new(lookups, policy, is_https).allowed_addresses("name").await {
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

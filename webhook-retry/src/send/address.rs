use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};
use url::{Host, ParseError, Url};
use webhook_core::ConfigError;

const LONGEST_URL: usize = 2048;

const fn v4(address: [u8; 4], prefix: u8) -> Ipv4Net {
    Ipv4Net::new_assert(Ipv4Addr::from_octets(address), prefix)
}

const fn v6(first: u16, second: u16, prefix: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), prefix)
}

const NOT_PUBLIC_V4: [Ipv4Net; 16] = [
    v4([0, 0, 0, 0], 8),        // this host
    v4([10, 0, 0, 0], 8),       // private
    v4([100, 64, 0, 0], 10),    // carrier-grade NAT
    v4([127, 0, 0, 0], 8),      // loopback
    v4([168, 63, 129, 16], 32), // Azure's host agent
    v4([169, 254, 0, 0], 16),   // link-local, with cloud metadata services
    v4([172, 16, 0, 0], 12),    // private
    v4([192, 0, 0, 0], 24),     // protocol assignments
    v4([192, 0, 2, 0], 24),     // documentation
    v4([192, 88, 99, 0], 24),   // 6to4 relays
    v4([192, 168, 0, 0], 16),   // private
    v4([198, 18, 0, 0], 15),    // benchmarking
    v4([198, 51, 100, 0], 24),  // documentation
    v4([203, 0, 113, 0], 24),   // documentation
    v4([224, 0, 0, 0], 4),      // multicast
    v4([240, 0, 0, 0], 4),      // reserved, and broadcast
];

/// Loopback, unique-local, link-local, multicast and NAT64 addresses all lie outside this.
const GLOBAL_UNICAST_V6: Ipv6Net = v6(0x2000, 0, 3);

const NOT_PUBLIC_V6: [Ipv6Net; 4] = [
    v6(0x2001, 0, 23),     // protocol assignments, with Teredo
    v6(0x2001, 0xdb8, 32), // documentation
    v6(0x2002, 0, 16),     // 6to4, which can wrap a private IPv4 address
    v6(0x3fff, 0, 20),     // documentation
];

/// Where customers' endpoints may be: HTTPS on public addresses, and any network that you allow.
///
/// Give the same policy to [`Endpoints`](crate::Endpoints), which refuses a bad URL early, and to
/// the transport, which checks each address that it dials.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct AddressPolicy {
    allowed: Vec<IpNet>,
}

impl AddressPolicy {
    /// Also allows a network such as `10.1.0.0/16`, or one address, over HTTPS and plain HTTP.
    pub fn allow(mut self, network: &str) -> Result<Self, ConfigError> {
        let network = network.trim();
        let parsed = network.parse().or_else(|_| network.parse::<IpAddr>().map(IpNet::from));
        self.allowed.push(parsed.map_err(|_| {
            ConfigError::new(format!("{network:?} is not a network; write it like \"10.1.0.0/16\""))
        })?);
        Ok(self)
    }

    /// Checks an address that is about to be dialled.
    pub fn check_address(&self, address: IpAddr, is_https: bool) -> Result<(), ConfigError> {
        let address = address.to_canonical();
        if self.allowed.iter().any(|network| network.contains(&address)) {
            Ok(())
        } else if !is_public(address) {
            Err(ConfigError::new("the URL's address is not public, nor in an allowed network"))
        } else if is_https {
            Ok(())
        } else {
            Err(needs_https())
        }
    }

    /// Checks all that can be known of a URL without resolving its host.
    pub fn check_url(&self, url: &str) -> Result<(), ConfigError> {
        self.parse(url).map(drop)
    }

    pub(super) fn parse(&self, text: &str) -> Result<Url, ConfigError> {
        let text = text.trim();
        // The parser would drop a line break or a tab without a word.
        if text.contains(char::is_control) {
            return Err(ConfigError::new("the URL has a line break or other control character"));
        }
        let url = Url::parse(text).map_err(|cause| match cause {
            ParseError::RelativeUrlWithoutBase => ConfigError::new(
                "the URL must start with https://, as in https://example.com/hooks",
            ),
            _ => {
                ConfigError::new(format!("the URL is not like https://example.com/hooks: {cause}"))
            }
        })?;
        if url.as_str().len() > LONGEST_URL {
            return Err(ConfigError::new(format!("the URL is over {LONGEST_URL} bytes")));
        }
        let is_https = url.scheme() == "https";
        match url.host().filter(|_| is_https || url.scheme() == "http") {
            Some(Host::Ipv4(address)) => self.check_address(address.into(), is_https)?,
            Some(Host::Ipv6(address)) => self.check_address(address.into(), is_https)?,
            Some(Host::Domain(name)) => self.check_name(name, is_https)?,
            None => {
                return Err(ConfigError::new("the URL must use https, and start with https://"));
            }
        }
        Ok(url)
    }

    fn check_name(&self, name: &str, is_https: bool) -> Result<(), ConfigError> {
        if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") {
            let v4 = self.check_address(Ipv4Addr::LOCALHOST.into(), is_https);
            return v4.or_else(|_| self.check_address(Ipv6Addr::LOCALHOST.into(), is_https));
        }
        let may_be_allowed = self.allowed.iter().any(|network| !network.addr().is_loopback());
        if is_https || may_be_allowed { Ok(()) } else { Err(needs_https()) }
    }
}

fn needs_https() -> ConfigError {
    ConfigError::new("the URL must use https; plain http is only for allowed networks")
}

fn is_public(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => !NOT_PUBLIC_V4.iter().any(|network| network.contains(&address)),
        IpAddr::V6(address) => {
            GLOBAL_UNICAST_V6.contains(&address)
                && !NOT_PUBLIC_V6.iter().any(|network| network.contains(&address))
        }
    }
}

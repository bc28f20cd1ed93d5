//! An endpoint's `allow`: the URLs that a plugin may name itself. Those come from objects, so an address
//! of the host itself, or a link-local one such as a cloud's metadata service, must be listed as such.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use anyhow::{Context, ensure};
use reqwest::Url;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

const LOCALHOST: &str = "localhost";
/// Amazon's metadata service, whose IPv6 address is not link-local.
const EC2_METADATA: Ipv6Addr = Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254);

fn is_restricted(address: IpAddr) -> bool {
    match address.to_canonical() {
        // A connection to 0.0.0.0 reaches this machine.
        IpAddr::V4(address) => address.is_loopback() || address.is_link_local() || address.octets()[0] == 0,
        IpAddr::V6(address) => {
            address.is_loopback()
                || address.is_unspecified()
                || address.is_unicast_link_local()
                || address == EC2_METADATA
        }
    }
}

/// The address that a URL's host is, if it is no name.
fn address_in(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse::<IpAddr>().ok().map(|address| address.to_canonical())
}

#[derive(Clone)]
enum HostPattern {
    /// Empty for any host.
    Suffix(String),
    Name(String),
    Address(IpAddr),
    /// An IPv4 address with some parts left open.
    Octets(Vec<Option<u8>>),
}

impl HostPattern {
    fn parse(text: &str) -> Option<HostPattern> {
        let octet = |part: &str| if part == "*" { Some(None) } else { part.parse().ok().map(Some) };
        let octets =
            text.split('.').map(octet).collect::<Option<Vec<_>>>().filter(|octets| octets.len() == 4);
        let is_name = |name: &str| tholepin_model::names::is_dns_subdomain(&name.replace('_', "a"));
        match (address_in(text), octets, text.strip_prefix('*')) {
            (Some(address), ..) => Some(HostPattern::Address(address)),
            (_, Some(octets), _) => Some(HostPattern::Octets(octets)),
            (.., Some(suffix)) => (suffix.is_empty() || suffix.strip_prefix('.').is_some_and(is_name))
                .then(|| HostPattern::Suffix(suffix.into())),
            _ => is_name(text).then(|| HostPattern::Name(text.into())),
        }
    }

    fn covers(&self, host: &str) -> bool {
        match (self, address_in(host)) {
            (HostPattern::Suffix(suffix), address) => {
                suffix.is_empty() || (address.is_none() && host.ends_with(suffix))
            }
            (HostPattern::Name(name), _) => name == host,
            (HostPattern::Address(listed), address) => Some(*listed) == address,
            (HostPattern::Octets(octets), Some(IpAddr::V4(address))) => octets
                .iter()
                .zip(address.octets())
                .all(|(listed, octet)| listed.is_none_or(|listed| listed == octet)),
            _ => false,
        }
    }

    /// Whether it names `host` outright. `localhost` and its addresses count as one.
    fn names(&self, host: &str) -> bool {
        let is_local = |address: IpAddr| address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST;
        match self {
            HostPattern::Name(name) => {
                name == LOCALHOST && (host == LOCALHOST || address_in(host).is_some_and(is_local))
            }
            HostPattern::Address(listed) => self.covers(host) || (host == LOCALHOST && is_local(*listed)),
            _ => false,
        }
    }
}

#[derive(Clone)]
struct UrlPattern {
    scheme: String,
    host: HostPattern,
    /// None for any.
    port: Option<u16>,
    segments: Vec<String>,
}

impl UrlPattern {
    fn parse(text: &str) -> Option<UrlPattern> {
        let (scheme, rest) =
            text.trim().split_once("://").filter(|(_, rest)| !rest.contains(['?', '#', '@']))?;
        let (scheme, (authority, path)) = (scheme.to_lowercase(), rest.split_once('/').unwrap_or((rest, "")));
        let usual_port =
            [("http", "80"), ("https", "443")].into_iter().find(|(known, _)| *known == scheme)?.1;
        let (host, port) = authority
            .rsplit_once(':')
            .filter(|(_, port)| !port.ends_with(']'))
            .unwrap_or((authority, usual_port));
        Some(UrlPattern {
            scheme,
            host: HostPattern::parse(&host.to_lowercase())?,
            port: if port == "*" { None } else { Some(port.parse().ok()?) },
            segments: path.split('/').filter(|segment| !segment.is_empty()).map(str::to_owned).collect(),
        })
    }

    fn covers_all_but_the_host(&self, url: &Url) -> bool {
        let mut segments = url.path().split('/').skip(1);
        // A server may decode these, and so climb out of the listed path.
        let is_plain =
            || !["%2f", "%5c", "..;"].iter().any(|text| url.path().to_ascii_lowercase().contains(text));
        self.scheme == url.scheme()
            && self.port.is_none_or(|port| Some(port) == url.port_or_known_default())
            && self
                .segments
                .iter()
                .all(|listed| segments.next().is_some_and(|segment| listed == "*" || listed == segment))
            && (self.segments.is_empty() || is_plain())
    }
}

/// The patterns of one endpoint.
#[derive(Clone)]
pub struct AllowList(Vec<UrlPattern>);

impl AllowList {
    /// Reads the patterns.
    pub fn new(patterns: &[String]) -> anyhow::Result<AllowList> {
        let parse = |text: &String| {
            UrlPattern::parse(text).with_context(|| {
                format!("allow: {text:?} must be SCHEME://HOST[:PORT][/PATH], such as \"https://*.example.com\" or \"http://10.*.*.*:8080\"")
            })
        };
        patterns.iter().map(parse).collect::<anyhow::Result<_>>().map(AllowList)
    }

    /// Whether a request could need TLS.
    pub fn has_https(&self) -> bool {
        self.0.iter().any(|pattern| pattern.scheme == "https")
    }

    /// Refuses a URL that no pattern covers. [`Resolver`] checks the addresses behind a name.
    pub fn check(&self, url: &Url) -> anyhow::Result<()> {
        let host = url.host_str().unwrap_or_default();
        let hosts = || {
            self.0.iter().filter(|pattern| pattern.covers_all_but_the_host(url)).map(|pattern| &pattern.host)
        };
        let place = format!("{}{}", url.origin().ascii_serialization(), url.path());
        let place = tholepin_model::text::shorten(&place, 200);
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "the URL for {place} must hold no credentials"
        );
        ensure!(
            hosts().any(|pattern| pattern.covers(host)),
            "{place} is refused: no pattern in the endpoint's allow covers it"
        );
        ensure!(
            (host != LOCALHOST && !address_in(host).is_some_and(is_restricted))
                || hosts().any(|pattern| pattern.names(host)),
            "{place} is refused: a loopback or link-local address must be listed in the endpoint's allow, without a *"
        );
        Ok(())
    }
}

/// Resolves names for requests that an [`AllowList`] has passed. The client connects to the very
/// addresses that are checked here, so a name cannot change its address in between.
pub(super) struct Resolver;

fn permitted(name: &str, addresses: impl Iterator<Item = SocketAddr>) -> Result<Vec<SocketAddr>, String> {
    let is_permitted = |address: &SocketAddr| {
        !is_restricted(address.ip()) || (name == LOCALHOST && address.ip().is_loopback())
    };
    Some(addresses.filter(is_permitted).collect::<Vec<_>>()).filter(|permitted| !permitted.is_empty()).ok_or_else(|| {
        format!("{name} is refused: it resolves to a loopback or link-local address; use that address, and list it in the endpoint's allow")
    })
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let addresses = permitted(name.as_str(), tokio::net::lookup_host((name.as_str(), 0)).await?)?;
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allows(patterns: &[&str], url: &str) -> bool {
        let patterns: Vec<String> = patterns.iter().map(|pattern| (*pattern).into()).collect();
        AllowList::new(&patterns).unwrap().check(&url.parse().unwrap()).is_ok()
    }

    #[test]
    fn a_pattern_covers_its_scheme_host_port_and_path() {
        for (pattern, url, is_allowed) in [
            ("https://*.example.com", "https://a.b.EXAMPLE.com/x?y", true),
            ("https://*.example.com", "https://example.com", false),
            ("https://*.example.com", "https://a.example.com.other.test", false),
            ("https://*.example.com", "http://a.example.com", false),
            ("https://*.example.com", "https://a.example.com:8443", false),
            ("https://example.com:*", "https://example.com:8443", true),
            ("http://10.*.*.*:8080", "http://10.1.2.3:8080/", true),
            ("http://10.*.*.*", "http://10.a.example.com/", false),
            ("http://[2001:db8::1]", "http://[2001:db8:0::1]/", true),
            ("https://example.com/hooks/*", "https://example.com/hooks/a/b", true),
            ("https://example.com/hooks", "https://example.com/hooksmith", false),
            ("https://example.com/hooks", "https://example.com/hooks/%2e%2e/admin", false),
            ("https://example.com/hooks", "https://example.com/hooks/..%2Fadmin", false),
        ] {
            assert_eq!(allows(&[pattern], url), is_allowed, "{pattern} {url}");
        }
    }

    #[test]
    fn no_wildcard_covers_a_loopback_or_link_local_address_however_it_is_written() {
        for host in [
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f.0.0.1",
            "0.0.0.0",
            "[::1]",
            "[::]",
            "[::ffff:127.0.0.1]",
            "localhost",
            "169.254.0.9",
            "[fe80::1]",
        ] {
            assert!(!allows(&["http://*:*", "http://*.*.*.*:*"], &format!("http://{host}:81/")), "{host}");
        }
        assert!(
            allows(&["http://127.0.0.1:81"], "http://127.0.0.1:81/")
                && allows(&["http://localhost:81"], "http://localhost:81/")
        );
        assert!(!allows(&["http://*:*", "http://127.0.0.1:81"], "http://127.0.0.1:82/"));
    }

    #[test]
    fn a_name_keeps_only_its_unrestricted_addresses() {
        let resolved = |name, addresses: &[&str]| {
            permitted(name, addresses.iter().map(|address| address.parse().unwrap()))
        };
        assert_eq!(
            resolved("a.test", &["127.0.0.1:0", "192.0.2.1:0"]),
            Ok(vec!["192.0.2.1:0".parse().unwrap()])
        );
        assert!(resolved("a.test", &["169.254.0.9:0", "[::1]:0"]).unwrap_err().contains("a.test is refused"));
        assert!(resolved("localhost", &["127.0.0.1:0"]).is_ok());
    }

    #[test]
    fn a_malformed_pattern_is_refused() {
        for pattern in [
            "example.com",
            "ftp://example.com",
            "https://a*.example.com",
            "https://example.com:x",
            "https://u@example.com",
            "https://",
        ] {
            assert!(AllowList::new(&[pattern.into()]).is_err(), "{pattern}");
        }
    }
}

//! Chooses the proxy for the API server as kubectl does: the kubeconfig's `proxy-url`, or else
//! `HTTPS_PROXY` unless `NO_PROXY` covers the server or the server is on this machine.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// The proxy for `server`, given the `proxy-url` of its kubeconfig entry. No error quotes a proxy's
/// address, which may hold a password.
pub(crate) fn choose(server: &Uri, proxy_url: Option<&str>) -> Result<Option<Uri>, String> {
    let variable = |name: &str| {
        let mut values = [name.to_owned(), name.to_lowercase()].into_iter().flat_map(std::env::var);
        values.find(|value| !value.is_empty())
    };
    let (source, address) = match (proxy_url.filter(|url| !url.is_empty()), variable("HTTPS_PROXY")) {
        (Some(url), _) => ("its proxy-url", url.to_owned()),
        (None, Some(url)) if !is_exempt(server, &variable("NO_PROXY").unwrap_or_default()) => {
            ("HTTPS_PROXY", url)
        }
        _ => return Ok(None),
    };
    let unusable =
        || format!("{source} is no proxy's address: write HOST:PORT after http://, https:// or socks5://");
    parse(address.trim()).map(Some).ok_or_else(unusable)
}

fn parse(address: &str) -> Option<Uri> {
    let (scheme, rest) = address.split_once("://").unwrap_or(("http", address));
    let scheme = scheme.to_lowercase();
    let uri: Uri = format!("{scheme}://{rest}").parse().ok()?;
    match (scheme.as_str(), uri.port()) {
        ("socks5" | "socks5h", None) => format!("{scheme}://{}:1080", uri.authority()?).parse().ok(),
        ("http" | "https" | "socks5" | "socks5h", _) => Some(uri),
        _ => None,
    }
}

/// Whether `server` is reached directly although `HTTPS_PROXY` is set.
fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
    let entries = || no_proxy.split(',').map(str::trim);
    if is_local || server.scheme_str() != Some("https") || entries().any(|entry| entry == "*") {
        return true;
    }
    let port = server.port_u16().unwrap_or(443);
    let hosts: Vec<_> = entries().filter_map(|entry| in_curl_syntax(entry, host, port)).collect();
    Matcher::builder().https("proxy").no(hosts.join(",")).build().intercept(server).is_none()
}

/// An entry of `NO_PROXY` for hyper's matcher, which follows curl. Go's syntax also has ports and
/// `*.domain`, and its `.domain` covers only subdomains. None if the entry cannot cover the server.
fn in_curl_syntax<'a>(entry: &'a str, host: &str, port: u16) -> Option<&'a str> {
    let entry = entry.trim_start_matches("https://").trim_end_matches('/');
    let name = match entry.rsplit_once(':') {
        Some((name, its_port)) if name.ends_with(']') || !name.contains(':') => {
            (its_port.parse() == Ok(port)).then_some(name)?
        }
        _ => entry,
    };
    let name = name.trim_matches(['[', ']']).trim_start_matches('*');
    Some(name).filter(|name| !name.strip_prefix('.').is_some_and(|domain| domain.eq_ignore_ascii_case(host)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_has_the_syntax_of_go() {
        for (server, no_proxy, expected) in [
            ("api.a.example", "b.example, a.example,", true),
            ("api.a.example", "*.a.example", true),
            ("api.a.example", "API.a.example:443", true),
            ("api.a.example:6443", "api.a.example:443", false),
            ("a.example", ".a.example", false),
            ("aa.example", "a.example,,<local>", false),
            ("10.0.0.1:6443", "10.0.0.0/8", true),
            ("10.0.0.1:6443", "10.0.0.1:6443", true),
            ("10.0.0.1", "x,*", true),
            ("[fd00::1]", "fd00::/8", true),
            ("[fd00::1]", "fd00::1", true),
            ("[fd00::1]", "[fd00::1]:443", true),
            ("[::1]", "", true),
        ] {
            let server = format!("https://{server}").parse().unwrap();
            assert_eq!(is_exempt(&server, no_proxy), expected, "{server} with {no_proxy}");
        }
    }

    #[test]
    fn a_proxy_gets_its_default_scheme_and_port() {
        assert_eq!(parse("u:p@proxy:3128").unwrap(), "http://u:p@proxy:3128/");
        assert_eq!(parse("socks5://proxy").unwrap(), "socks5://proxy:1080/");
        assert_eq!(parse("ftp://proxy"), None);
    }
}

//! Tells a peer on this machine, or behind a forwarded port, from one on the network.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// The rest of 127.0.0.0/8 is not local, because a service mesh forwards network traffic from those
/// addresses.
pub fn is_local(peer: IpAddr) -> bool {
    [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)].contains(&peer.to_canonical())
}

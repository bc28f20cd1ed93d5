//! How a subnet's addresses are divided between its gateway and its ports.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use neutron::Pool;

#[derive(Debug)]
pub struct Layout {
    /// As Neutron writes it, without host bits.
    pub cidr: IpNet,
    pub gateway: IpAddr,
    /// Every usable address but the gateway, in order.
    pub pools: Vec<Pool>,
}

impl Layout {
    /// The default gateway is the first usable address. An error names the field and the fix.
    pub fn new(cidr: &str, gateway: Option<&str>) -> Result<Self, String> {
        let cidr = cidr.parse::<IpNet>().map(|cidr| cidr.trunc()).map_err(|_| {
            format!("spec.cidr {cidr:?} is not a range of addresses: write one such as 10.0.0.0/24")
        })?;
        let longest = cidr.max_prefix_len() - 2;
        if cidr.prefix_len() > longest {
            return Err(format!(
                "spec.cidr {cidr} has no room for a gateway and a port: use /{longest} or less"
            ));
        }
        let is_v4 = cidr.addr().is_ipv4();
        let address = |number: u128| match is_v4 {
            true => IpAddr::from(Ipv4Addr::from_bits(number as u32)),
            false => IpAddr::from(Ipv6Addr::from_bits(number)),
        };
        // Only IPv4 has a broadcast address.
        let (first, last) = (number(cidr.network()) + 1, number(cidr.broadcast()) - u128::from(is_v4));
        let (start, end) = (address(first), address(last));

        let gateway = match gateway.filter(|text| !text.is_empty()) {
            None => start,
            Some(text) => text.parse().ok().filter(|it| (start..=end).contains(it)).ok_or_else(|| {
                format!("spec.gateway {text:?} is not an address of {cidr}: choose one from {start} to {end}")
            })?,
        };
        let below = (gateway > start).then(|| Pool { start, end: address(number(gateway) - 1) });
        let above = (gateway < end).then(|| Pool { start: address(number(gateway) + 1), end });
        Ok(Self { cidr, gateway, pools: below.into_iter().chain(above).collect() })
    }
}

fn number(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(cidr: &str, gateway: Option<&str>) -> String {
        let Layout { cidr, gateway, pools } = Layout::new(cidr, gateway).unwrap();
        pools
            .iter()
            .fold(format!("{cidr} {gateway}"), |all, pool| format!("{all} {}-{}", pool.start, pool.end))
    }

    #[test]
    fn pools_have_every_usable_address_but_the_gateway() {
        assert_eq!(shown("10.0.0.0/24", None), "10.0.0.0/24 10.0.0.1 10.0.0.2-10.0.0.254");
        assert_eq!(shown("10.0.0.0/24", Some("10.0.0.254")), "10.0.0.0/24 10.0.0.254 10.0.0.1-10.0.0.253");
        assert_eq!(
            shown("10.0.0.0/23", Some("10.0.1.0")),
            "10.0.0.0/23 10.0.1.0 10.0.0.1-10.0.0.255 10.0.1.1-10.0.1.254"
        );
        assert_eq!(shown("10.0.0.0/30", Some("")), "10.0.0.0/30 10.0.0.1 10.0.0.2-10.0.0.2");
        assert_eq!(shown("fd00::/120", None), "fd00::/120 fd00::1 fd00::2-fd00::ff");
    }

    #[test]
    fn cidr_is_spelt_as_neutron_spells_it() {
        assert!(shown("10.0.0.9/24", None).starts_with("10.0.0.0/24 "));
        assert!(shown("FD00:0::/64", None).starts_with("fd00::/64 "));
    }

    #[test]
    fn ends_of_the_address_space_do_not_overflow() {
        assert!(shown("0.0.0.0/0", None).ends_with("-255.255.255.254"));
        let last = ["ffff"; 8].join(":");
        assert!(shown("::/0", Some(&last)).ends_with(":fffe"));
    }

    #[test]
    fn error_names_the_field() {
        for cidr in ["", "10.0.0.0", "10.0.0.0/33", "10.0.0.0/31", "fd00::/127"] {
            assert!(Layout::new(cidr, None).unwrap_err().starts_with("spec.cidr"), "{cidr}");
        }
        for gateway in ["x", "10.0.0.0", "10.0.0.255", "10.0.1.1", "::a00:1"] {
            assert!(Layout::new("10.0.0.0/24", Some(gateway)).unwrap_err().starts_with("spec.gateway"));
        }
    }
}

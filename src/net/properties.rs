//! Only the addresses of the open internet count as public.

use crate::base::testing::*;
use crate::net::resolver::is_public;
use std::net::{Ipv4Addr, Ipv6Addr};

#[test]
fn only_addresses_of_the_open_internet_are_public() {
    let private = "0.0.0.0 10.1.2.3 100.64.0.1 100.127.255.255 127.0.0.1 127.255.0.1 169.254.1.1 \
        172.16.0.1 172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1 224.0.0.1 255.255.255.255 \
        :: ::1 ::10.0.0.1 fe80::1 fc00::1 fd12::1 fec0::1 ff02::1 2001::1 2001:db8::1 64:ff9b:1::1";
    let public = "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 \
        192.169.0.0 223.255.255.255 2001:200::1 2a00::1";
    for (addresses, expected) in [(private, false), (public, true)] {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }
}

#[test]
fn an_address_is_judged_the_same_inside_an_ipv6_one() {
    check(3000, (select(&[10, 100, 127, 169, 172, 192, 8]), any::<[u8; 3]>()), |(a, [b, c, d])| {
        let address = Ipv4Addr::new(a, b, c, d);
        let (bits, public) = (u128::from(address.to_bits()), is_public(address.into()));
        assert!(
            !(public && (address.is_private() || address.is_loopback() || address.is_link_local()))
        );
        for wrapped in [0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80] {
            assert_eq!(is_public(Ipv6Addr::from_bits(wrapped).into()), public, "{wrapped:x}");
        }
    });
}

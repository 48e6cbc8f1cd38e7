//! Whether an address may lead back to this machine.

#[cfg(target_os = "linux")]
mod interfaces;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, UdpSocket};

#[cfg(target_os = "linux")]
use self::interfaces::may_stay_inside;

/// True for the machine's own addresses, for a container's network, and where there is no telling.
pub fn may_be_this_machine(peer: IpAddr) -> bool {
    peer.is_loopback()
        || source_for(peer).is_none_or(|own| own == peer || may_stay_inside(own, peer))
}

/// Connecting a datagram socket chooses a route, and sends nothing.
fn source_for(peer: IpAddr) -> Option<IpAddr> {
    let any: IpAddr =
        if peer.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.connect((peer, 9)).ok()?;
    Some(socket.local_addr().ok()?.ip())
}

#[cfg(not(target_os = "linux"))]
fn may_stay_inside(_own: IpAddr, _peer: IpAddr) -> bool {
    false
}
